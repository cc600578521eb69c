"""A hash table from a feature's key to its (label, count) cells."""

from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array, kernel, prefetch, unsigned
from nbstream.text.hashing import SEED, WORD, home, mix, view_of

# A slot is a key and `first cell << 16 | number of cells`. A feature's cells are neighbours, with
# room up to the next power of two. A cell is `count << 16 | label number`.
_LOW = 0xFFFF
_LOOKAHEAD = 12
_FIRST_SIZE = 1024
_NOTES = 1 << 18
_SLOTS_PER_FILTER_WORD = 8
SLOTS, CELLS, LIVE, EMPTIED, VOCABULARY = range(5)


class Table(NamedTuple):
    """`used` holds the five running totals.

    `filter` and `notes` are small enough to stay in the processor's cache, and spare most lookups
    the slots. The first is a Bloom filter of the keys. The second is for whoever caches weights:
    the note at a key's home becomes 0 when its counts change.
    """

    slots: Array
    cells: Array
    used: Array
    filter: Array
    notes: Array


@kernel
def find(slots: Array, key: int) -> int:
    """The slot that holds `key`, or the empty one where it would go."""
    slot = home(key, len(slots))
    while (slots[slot, 0] != key) & (slots[slot, 0] != 0):
        slot = home((slot + 1) << 3, len(slots))
    return slot


@kernel
def _filter_bits(key: int) -> int:
    return 1 << (key >> 52 & 63) | 1 << (key >> 58 & 63)


@kernel
def may_hold(table: Table, key: int) -> bool:
    return bool(~table.filter[home(key, len(table.filter))] & _filter_bits(key) == 0)


@kernel
def _span(table: Table, slot: int) -> tuple[int, int]:
    """Where a feature's cells start and stop."""
    first = table.slots[slot, 1] >> 16
    return unsigned(first), unsigned(first + (table.slots[slot, 1] & _LOW))


@kernel
def look_ahead(table: Table, keys: Array, index: int) -> None:
    """In a loop over `keys`, start loading the slot of a later one and the cells of a nearer one."""
    slots, last = table.slots, len(keys) - 1
    prefetch(slots, home(keys[unsigned(min(index + 2 * _LOOKAHEAD, last))], len(slots)))
    nearer = home(keys[unsigned(min(index + _LOOKAHEAD, last))], len(slots))
    prefetch(table.cells, slots[nearer, 1] >> 16)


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
def pattern_of(table: Table, slot: int) -> int:
    """A key that features share if they have the same view and the same counts."""
    pattern = view_of(table.slots[slot, 0])
    for at in range(*_span(table, slot)):
        pattern += mix(mix(SEED, table.cells[at]), 0)
    return mix(SEED, pattern)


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
    slots, cells, used = table[:3]
    first, size = slots[slot, 1] >> 16, slots[slot, 1] & _LOW
    for at in range(first, first + size):
        if cells[unsigned(at)] & _LOW == label:
            return at
    slots[slot, 0] = key
    table.filter[home(key, len(table.filter))] |= _filter_bits(key)
    used[SLOTS] += size == 0
    if size & (size - 1) == 0:  # full: move to a block twice the size
        for at in range(size):
            cells[used[CELLS] + at] = cells[first + at]
        first = used[CELLS]
        used[CELLS] += max(1, 2 * size)
    cells[first + size] = label
    slots[slot, 1] = first << 16 | (size + 1)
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
    slots, cells, used = table[:3]
    for index in range(len(keys)):
        look_ahead(table, keys, index)
        key = keys[index]
        slot, is_word = find(slots, key), view_of(key) == WORD
        if _is_crowded(table) or used[CELLS] + 2 * (slots[slot, 1] & _LOW) >= len(cells):
            return index
        table.notes[home(key, len(table.notes))] = 0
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
def _rehash(old: Array, new: Table) -> None:
    for slot in range(len(old)):
        key = old[slot, 0]
        if key:
            place = find(new.slots, key)
            new.slots[place, 0], new.slots[place, 1] = key, old[slot, 1]
            new.filter[home(key, len(new.filter))] |= _filter_bits(key)


def _with_slots(table: Table, size: int) -> Table:
    slots = np.zeros((size, 2), np.int64)
    words = np.zeros(size // _SLOTS_PER_FILTER_WORD, np.int64)
    grown = table._replace(slots=slots, filter=words, notes=np.zeros(min(size, _NOTES), np.int64))
    _rehash(table.slots, grown)
    return grown


def empty_table() -> Table:
    nothing, used = np.empty(0, np.int64), np.zeros(5, np.int64)
    cells = np.empty(_FIRST_SIZE, np.int64)
    return _with_slots(Table(nothing.reshape(0, 2), cells, used, nothing, nothing), _FIRST_SIZE)


def _with_room(table: Table) -> Table:
    if _is_crowded(table):
        return _with_slots(table, 2 * len(table.slots))
    cells = np.empty(4 * len(table.cells), np.int64)  # Pages cost nothing until they are written.
    cells[: table.used[CELLS]] = table.cells[: table.used[CELLS]]
    return table._replace(cells=cells)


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
