"""A hash table from a feature's key to its (label, count) cells."""

from typing import NamedTuple

import numpy as np

from nbstream.jit import Array, kernel, prefetch, unsigned
from nbstream.text.hashing import SEED, WORD, home, mix, view_of

# A slot is a key and `first cell << 34 | note << 14 | number of cells`. A feature's cells are
# neighbours, with room up to the next power of two. A cell is `count << 16 | label number`.
_FIRST_SHIFT, _NOTE_SHIFT = 34, 14
_NOTE = (1 << _FIRST_SHIFT) - (1 << _NOTE_SHIFT)
_SIZE = (1 << _NOTE_SHIFT) - 1
_LOW = 0xFFFF
_LOOKAHEAD = 12
MAX_NOTE = _NOTE >> _NOTE_SHIFT
SLOTS, CELLS, LIVE, EMPTIED, VOCABULARY = range(5)


class Table(NamedTuple):
    """`used` holds the five running totals."""

    slots: Array
    cells: Array
    used: Array


@kernel
def find(slots: Array, key: int) -> int:
    """The slot that holds `key`, or the empty one where it would go."""
    slot = home(key, len(slots))
    while (slots[slot, 0] != key) & (slots[slot, 0] != 0):
        slot = home((slot + 1) << 3, len(slots))
    return slot


@kernel
def read_notes(slots: Array, keys: Array, scratch: Array, notes: Array) -> None:
    """Each key's note, or -1 if it is unknown.

    A note is twenty bits for whoever caches the feature's weights, and becomes 0 when its counts
    change. Each round moves all keys still in doubt on by one slot. It loads their slots in one
    loop and looks at them in another, so that no load waits for the one before.
    """
    held, doubts, count, step = scratch[0], scratch[1], len(keys), 0
    for index in range(count):
        doubts[index] = index
    while count:
        for doubt in range(count):
            index = unsigned(doubts[doubt])
            slot = home(keys[index] + (step << 3), len(slots))
            held[doubt] = slots[slot, 0]
            notes[index] = ((slots[slot, 1] & _NOTE) >> _NOTE_SHIFT) - (held[doubt] == 0)
        doubted, count, step = count, 0, step + 1
        for doubt in range(doubted):
            index = doubts[unsigned(count)] = doubts[doubt]
            count += (held[doubt] != keys[unsigned(index)]) & (held[doubt] != 0)


@kernel
def set_note(slots: Array, slot: int, note: int) -> None:
    slots[slot, 1] = slots[slot, 1] & ~_NOTE | note << _NOTE_SHIFT


def clear_notes(table: Table) -> None:
    table.slots[:, 1] &= ~_NOTE


@kernel
def _span(table: Table, slot: int) -> tuple[int, int]:
    """Where a feature's cells start and stop."""
    first = table.slots[slot, 1] >> _FIRST_SHIFT
    return unsigned(first), unsigned(first + (table.slots[slot, 1] & _SIZE))


@kernel
def look_ahead(table: Table, keys: Array, index: int) -> None:
    """In a loop over `keys`, start loading the slot of a later one and the cells of a nearer one."""
    slots, last = table.slots, len(keys) - 1
    prefetch(slots, home(keys[unsigned(min(index + 2 * _LOOKAHEAD, last))], len(slots)))
    nearer = home(keys[unsigned(min(index + _LOOKAHEAD, last))], len(slots))
    prefetch(table.cells, slots[nearer, 1] >> _FIRST_SHIFT)


@kernel
def read(table: Table, slot: int, columns: Array, out: Array) -> int:
    """Write a feature's counts to `out[columns[label number]]` and give their sum."""
    out[:] = 0
    total = 0
    for at in range(*_span(table, slot)):
        cell = table.cells[at]
        if columns[cell & _LOW] >= 0:
            out[columns[cell & _LOW]] = cell >> 16
            total += cell >> 16
    return total


@kernel
def write_patterns(table: Table, keys: Array, slots: Array, out: Array) -> None:
    """Write the keys' slots, and patterns: features share one if they have the same view and counts."""
    for index in range(len(keys)):
        look_ahead(table, keys, index)
        slots[index], pattern = find(table.slots, keys[index]), view_of(keys[index])
        for at in range(*_span(table, slots[index])):
            pattern += mix(mix(SEED, table.cells[at]), 0)
        out[index] = mix(SEED, pattern)


@kernel
def read_rows(table: Table, keys: Array, columns: Array, out: Array) -> None:
    for index in range(len(keys)):
        read(table, find(table.slots, keys[index]), columns, out[index])


@kernel
def read_cells(table: Table, keys: Array, labels: Array, out: Array) -> None:
    """Each key's count under its label's number."""
    for index in range(len(keys)):
        look_ahead(table, keys, index)
        count = 0
        for at in range(*_span(table, find(table.slots, keys[index]))):
            cell = table.cells[at]
            count += (cell >> 16) * (cell & _LOW == labels[index])
        out[index] = count


@kernel
def _is_counted(table: Table, slot: int) -> bool:
    counted = 0
    for at in range(*_span(table, slot)):
        counted |= table.cells[at] >> 16
    return counted != 0


@kernel
def _cell(table: Table, slot: int, key: int, label: int) -> int:
    """The place of a feature's cell for `label`, made if it is missing."""
    slots, cells, used = table
    slots[slot, 1] &= ~_NOTE
    first, size = slots[slot, 1] >> _FIRST_SHIFT, slots[slot, 1] & _SIZE
    for at in range(first, first + size):
        if cells[unsigned(at)] & _LOW == label:
            return at
    slots[slot, 0] = key
    used[SLOTS] += size == 0
    if size & (size - 1) == 0:  # full: move to a block twice the size
        for at in range(size):
            cells[used[CELLS] + at] = cells[first + at]
        first = used[CELLS]
        used[CELLS] += max(1, 2 * size)
    cells[first + size] = label
    slots[slot, 1] = first << _FIRST_SHIFT | (size + 1)
    used[EMPTIED] += 1
    return int(first + size)


@kernel
def _is_crowded(table: Table) -> bool:
    return bool(10 * table.used[SLOTS] > 7 * len(table.slots))


@kernel
def _write(
    table: Table, keys: Array, labels: Array, amounts: Array, is_new: Array, replaces: bool
) -> int:
    """Go on until done or out of room, and give the number done."""
    slots, cells, used = table
    for index in range(len(keys)):
        if _is_crowded(table) or used[CELLS] + 2 * _SIZE > len(cells):
            return index
        look_ahead(table, keys, index)
        key = keys[index]
        slot, is_word = find(slots, key), view_of(key) == WORD
        is_new[index] = slots[slot, 0] == 0
        was_counted = is_word and _is_counted(table, slot)
        cell = unsigned(_cell(table, slot, key, labels[index]))
        before = cells[cell] >> 16
        amounts[index] -= before * replaces
        cells[cell] += amounts[index] << 16
        filled = int(cells[cell] >> 16 != 0) - int(before != 0)
        used[LIVE] += filled
        used[EMPTIED] -= filled
        if is_word:
            used[VOCABULARY] += int(_is_counted(table, slot)) - int(was_counted)
    return len(keys)


@kernel
def _rehash(old: Array, new: Array) -> None:
    for slot in range(len(old)):
        if old[slot, 0]:
            place = find(new, old[slot, 0])
            new[place, 0], new[place, 1] = old[slot, 0], old[slot, 1]


def empty_table() -> Table:
    return Table(
        np.zeros((4096, 2), np.int64), np.empty(4 * _SIZE, np.int64), np.zeros(5, np.int64)
    )


def _with_room(table: Table) -> Table:
    slots, cells, used = table
    if _is_crowded(table):
        slots = np.zeros((2 * len(slots), 2), np.int64)
        _rehash(table.slots, slots)
    else:
        cells = np.empty(4 * len(cells), np.int64)  # pages cost nothing until they are written
        cells[: used[CELLS]] = table.cells[: used[CELLS]]
    return Table(slots, cells, used)


def write(
    table: Table, keys: Array, labels: Array, amounts: Array, *, replace: bool
) -> tuple[Table, Array]:
    """Add `amounts` to the counts or, to `replace` them, first turn `amounts` into the differences.

    Gives the table, which may have moved, and which of the keys were new to it.
    """
    is_new, done = np.empty(len(keys), np.bool_), 0
    while True:
        done += _write(table, keys[done:], labels[done:], amounts[done:], is_new[done:], replace)
        if done == len(keys):
            return table, is_new
        table = _with_room(table)
