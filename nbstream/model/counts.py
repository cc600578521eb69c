"""Sparse counts in memory: a hash table from a feature's key to its (label, count) cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbstream.jit import Array, kernel, prefetch
from nbstream.text.characters import BLANK, code_points, decode
from nbstream.text.features import NAME_END
from nbstream.text.grams import MAX_GRAMS, MAX_LETTERS, gram_keys
from nbstream.text.hashing import WORD, home, pair_key, view_of, word_key

# A slot is a key and `first cell << 34 | note << 14 | number of cells`. A feature's cells are
# neighbours, with room up to the next power of two. A cell is `count << 16 | label number`.
_FIRST_SHIFT, _NOTE_SHIFT = 34, 14
_NOTE = (1 << _FIRST_SHIFT) - (1 << _NOTE_SHIFT)
_SIZE = (1 << _NOTE_SHIFT) - 1
_LOW = 0xFFFF
_LOOKAHEAD = 8
_SLOTS, _CELLS, _LIVE, _EMPTIED, _VOCABULARY, _SPELLED = range(6)


class Table(NamedTuple):
    """`spellings` holds each word followed by NAME_END; `used` holds the six running totals."""

    slots: Array
    cells: Array
    spellings: Array
    used: Array


@kernel
def find(slots: Array, key: int) -> int:
    """The slot that holds `key`, or the empty one where it would go."""
    slot = home(key, len(slots))
    while slots[slot, 0] != key and slots[slot, 0] != 0:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def note_of(slots: Array, slot: int) -> int:
    """Twenty bits for whoever caches a feature's weights. They become 0 when its counts change."""
    return int((slots[slot, 1] & _NOTE) >> _NOTE_SHIFT)


@kernel
def set_note(slots: Array, slot: int, note: int) -> None:
    slots[slot, 1] = slots[slot, 1] & ~_NOTE | note << _NOTE_SHIFT


@kernel
def prefetch_keys(rows: Array, keys: Array, count: int) -> None:
    for index in range(count):
        prefetch(rows, home(keys[index], len(rows)))


@kernel
def read(table: Table, slot: int, columns: Array, out: Array) -> int:
    """Write a feature's counts to `out[columns[label number]]` and give their sum."""
    out[:] = 0
    total, first = 0, table.slots[slot, 1] >> _FIRST_SHIFT
    for cell in table.cells[first : first + (table.slots[slot, 1] & _SIZE)]:
        if columns[cell & _LOW] >= 0:
            out[columns[cell & _LOW]] = cell >> 16
            total += cell >> 16
    return total


@kernel
def _is_counted(table: Table, slot: int) -> bool:
    first = table.slots[slot, 1] >> _FIRST_SHIFT
    at, stop = first, first + (table.slots[slot, 1] & _SIZE)
    while at < stop and table.cells[at] >> 16 == 0:
        at += 1
    return bool(at < stop)


@kernel
def _cell(table: Table, slot: int, key: int, label: int) -> int:
    """The place of a feature's cell for `label`, made if it is missing."""
    slots, cells, _, used = table
    slots[slot, 1] &= ~_NOTE
    first, size = slots[slot, 1] >> _FIRST_SHIFT, slots[slot, 1] & _SIZE
    for at in range(first, first + size):
        if cells[at] & _LOW == label:
            return at
    if size == 0:
        slots[slot, 0] = key
        used[_SLOTS] += 1
    if size & (size - 1) == 0:  # full: move to a block twice the size
        for at in range(size):
            cells[used[_CELLS] + at] = cells[first + at]
        first = used[_CELLS]
        used[_CELLS] += max(1, 2 * size)
    cells[first + size] = label
    slots[slot, 1] = first << _FIRST_SHIFT | (size + 1)
    used[_EMPTIED] += 1
    return int(first + size)


@kernel
def _add(table: Table, cell: int, change: int) -> None:
    before = table.cells[cell] >> 16
    table.cells[cell] += change << 16
    filled = int(before + change != 0) - int(before != 0)
    table.used[_LIVE] += filled
    table.used[_EMPTIED] -= filled


@kernel
def _parse(chars: Array, keys: Array, bounds: Array) -> None:
    """Find the keys of names that each end in NAME_END."""
    count, start, space = 0, 0, -1
    for at in range(len(chars)):
        if chars[at] == BLANK:
            space = at
        elif chars[at] == NAME_END:
            if space < start:
                keys[count] = word_key(chars, start, at)
            else:
                keys[count] = pair_key(
                    word_key(chars, start, space), word_key(chars, space + 1, at)
                )
            count += 1
            start = bounds[count] = at + 1


class _Names(NamedTuple):
    chars: Array
    keys: Array
    bounds: Array


@kernel
def _store(
    table: Table,
    label: int,
    names: _Names,
    counts: Array,
    index: int,
    spare_cells: int,
    letters: Array,
    grams: Array,
) -> int:
    """Set counts from `index` on, until done or out of room. Give the index reached."""
    slots, cells, spellings, used = table
    while index < len(counts):
        start, end = names.bounds[index], names.bounds[index + 1]
        if (
            10 * (used[_SLOTS] + MAX_GRAMS) > 7 * len(slots)
            or used[_CELLS] + spare_cells > len(cells)
            or used[_SPELLED] + end - start > len(spellings)
        ):
            break
        prefetch(slots, home(names.keys[min(index + _LOOKAHEAD, len(counts) - 1)], len(slots)))
        key = names.keys[index]
        slot, is_word = find(slots, key), view_of(key) == WORD
        if is_word and slots[slot, 0] == 0:
            for at in range(start, end):
                spellings[used[_SPELLED]] = names.chars[at]
                used[_SPELLED] += 1
        was_counted = is_word and _is_counted(table, slot)
        cell = _cell(table, slot, key, label)
        change = counts[index] - (cells[cell] >> 16)
        _add(table, cell, change)
        if is_word:
            used[_VOCABULARY] += int(_is_counted(table, slot)) - int(was_counted)
        if is_word and change and len(grams):
            count = gram_keys(names.chars, start, end - 1, letters, grams)
            prefetch_keys(slots, grams, count)
            for gram in grams[:count]:
                prefetch(cells, slots[home(gram, len(slots)), 1] >> _FIRST_SHIFT)
            for gram in grams[:count]:
                _add(table, _cell(table, find(slots, gram), gram, label), change)
        index += 1
    return index


@kernel
def _rehash(old: Array, new: Array) -> None:
    for slot in range(len(old)):
        if old[slot, 0]:
            place = find(new, old[slot, 0])
            new[place, 0], new[place, 1] = old[slot, 0], old[slot, 1]


@kernel
def _read_many(table: Table, keys: Array, columns: Array, out: Array) -> None:
    for index in range(len(keys)):
        read(table, find(table.slots, keys[index]), columns, out[index])


def _parsed(names: Sequence[str]) -> _Names:
    chars = code_points("\n".join([*names, ""])).copy()
    if np.count_nonzero(chars == NAME_END) != len(names):
        raise ValueError("a feature's name holds a line break")
    parsed = _Names(chars, np.empty(len(names), np.int64), np.zeros(len(names) + 1, np.int64))
    _parse(*parsed)
    return parsed


def _with_room(array: Array, used: int, spare: int) -> Array:
    if used + spare <= len(array):
        return array
    grown = np.empty(2 * (used + spare), array.dtype)  # pages cost nothing until they are written
    grown[:used] = array[:used]
    return grown


class Counts:
    """The counts of words and pairs under each label, and the sums over words for each gram."""

    def __init__(self, *, with_grams: bool) -> None:
        self.table = Table(
            slots=np.zeros((4096, 2), np.int64),
            cells=np.empty(0, np.int64),
            spellings=np.empty(0, np.int32),
            used=np.zeros(6, np.int64),
        )
        self.label_numbers: dict[str, int] = {}
        self._letters = np.empty(MAX_LETTERS + 1, np.int64)
        self._grams = np.empty(MAX_GRAMS if with_grams else 0, np.int64)

    @property
    def vocabulary(self) -> int:
        """How many words have a count under some label."""
        return int(self.table.used[_VOCABULARY])

    @property
    def is_wasteful(self) -> bool:
        """Whether counts that fell to zero hold so much room that it pays to start afresh."""
        used = self.table.used
        return bool(used[_EMPTIED] > max(used[_LIVE], 100_000) or len(self.label_numbers) > 10_000)

    def store(self, label: str, names: Sequence[str], counts: Sequence[int]) -> None:
        """Set the counts of the named features. Setting them again changes nothing."""
        number = self.label_numbers.setdefault(label, len(self.label_numbers))
        parsed, values = _parsed(names), np.fromiter(counts, np.int64, len(names))
        spare = 2 * len(self.label_numbers) * (MAX_GRAMS + 1)
        index = 0
        while index < len(names):
            self._make_room(spare, len(parsed.chars))
            index = _store(
                self.table, number, parsed, values, index, spare, self._letters, self._grams
            )

    def _make_room(self, spare_cells: int, spare_characters: int) -> None:
        slots, cells, spellings, used = self.table
        if 10 * (used[_SLOTS] + MAX_GRAMS) > 7 * len(slots):
            slots = np.zeros((2 * len(slots), 2), np.int64)
            _rehash(self.table.slots, slots)
        cells = _with_room(cells, used[_CELLS], spare_cells)
        self.table = Table(
            slots, cells, _with_room(spellings, used[_SPELLED], spare_characters), used
        )

    def columns(self, labels: Sequence[str]) -> Array:
        """For each label number, the label's place in `labels`, or -1."""
        places = {label: place for place, label in enumerate(labels)}
        return np.array([places.get(label, -1) for label in self.label_numbers], np.int64)

    def lookup(self, names: Sequence[str], labels: Sequence[str]) -> Array:
        """The counts of the named features, as names x labels."""
        out = np.empty((len(names), len(labels)))
        _read_many(self.table, _parsed(names).keys, self.columns(labels), out)
        return out

    def words(self) -> list[str]:
        """Every word met, including some whose counts have since fallen to zero."""
        return decode(self.table.spellings[: self.table.used[_SPELLED]]).split("\n")[:-1]
