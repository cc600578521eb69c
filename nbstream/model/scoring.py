"""Sum the weights of each text's features, computing a weight only when it is first needed.

Each loop here makes one pass over many texts' features and hardly branches: a mispredicted branch
costs several times a lookup, and stops the lookups after it from waiting for memory together.
"""

import numpy as np

from nbstream.core.jit import Array, kernel, prefetch, unsigned
from nbstream.model.algorithms.base import Algorithm
from nbstream.model.counts import Counts
from nbstream.model.memo import Memo, claim, entry_for, row_in
from nbstream.model.table import Table, find, look_ahead, may_hold, pattern_of, read
from nbstream.text.features import Features
from nbstream.text.grams import grams_of
from nbstream.text.hashing import PAIR, WORD, home, view_of

_MEMO_BYTES = 96 << 20
_CELLS_AT_ONCE = 16_384
_AT_ONCE = 2048  # this many keys stay in the processor's cache from one loop to the next


@kernel
def _read_slots(table: Table, columns: Array, slots: Array, counts: Array, about: Array) -> None:
    """Write the counts of the features in `slots`. `about` gets their views, and whether any is counted."""
    for index in range(len(slots)):
        about[0, index] = view_of(table.slots[slots[index], 0])
        about[1, index] = read(table, slots[index], columns, counts[index]) > 0


@kernel
def _noted_rows(table: Table, salt: int, keys: Array, rows: Array) -> None:
    """Write 0 for a key that is surely unknown, else the row in its note, or -1 if it has none."""
    for index in range(len(keys)):
        rows[index] = -int(may_hold(table, keys[index]))
    for index in range(len(keys)):
        note = table.notes[home(keys[index] & rows[index], len(table.notes))]
        rows[index] &= row_in(note, keys[index], salt)


@kernel
def _find_rows(
    table: Table, index: Array, salt: int, used: int, keys: Array, rows: Array, scratch: Array
) -> int:
    """Write each key's row, claiming one for each new pattern. List a slot for each of those."""
    new_slots, missed, missed_keys = scratch[0], scratch[1], scratch[2]
    count = 0
    for first in range(0, len(keys), _AT_ONCE):
        own_keys = keys[first : first + _AT_ONCE]
        own_rows = rows[first : first + _AT_ONCE]
        _noted_rows(table, salt, own_keys, own_rows)
        misses = 0
        for at in range(len(own_keys)):
            missed[unsigned(misses)], missed_keys[unsigned(misses)] = at, own_keys[at]
            misses += own_rows[at] < 0
        for miss in range(misses):
            prefetch(table.slots, home(missed_keys[miss], len(table.slots)))
        for miss in range(misses):
            look_ahead(table, missed_keys[:misses], miss)
            key = missed_keys[miss]
            slot = new_slots[count] = find(table.slots, key)
            row = own_rows[missed[miss]] = claim(index, salt, pattern_of(table, slot), used + count)
            table.notes[home(key, len(table.notes))] = entry_for(key, salt, row)
            count += row == used + count
    return count


@kernel
def _add_rows(weights: Array, rows: Array, first: int, bounds: Array, out: Array) -> None:
    """`rows` are those of the features from `first` on. Add them to their owners' sums."""
    for owner in range(len(out)):
        own = rows[max(0, bounds[owner] - first) : max(0, bounds[owner + 1] - first)]
        if out.shape[1] > 4:
            sums = out[owner]
            for index in range(len(own)):
                row = weights[unsigned(own[index])]
                for column in range(len(sums)):
                    sums[column] += row[column]
            continue
        a = b = c = d = 0.0  # for up to three labels, the sums fit in registers
        for index in range(len(own)):
            row = weights[unsigned(own[index])]
            a, b, c, d = a + row[0], b + row[1], c + row[2], d + row[3]
        out[owner, 0] += a
        out[owner, 1] += b
        out[owner, 2] += c
        out[owner, 3] += d


def _add(memo: Memo, rows: Array, first: int, bounds: Array, out: Array) -> None:
    start, stop = np.searchsorted(bounds, (first + 1, first + len(rows)))
    _add_rows(memo.rows, rows, first, bounds[start - 1 : stop + 1], out[start - 1 : stop])


class Scorer:
    """Keeps weights for as long as they hold.

    A feature's weights depend only on its view and its counts, so all features with the same
    pattern of counts share a row, which the feature's note in the table names. `auto` also keeps each
    word, known or not, summed with its grams, which any change in the counts may alter.
    """

    def __init__(self, counts: Counts, algorithm: Algorithm) -> None:
        self._counts, self._algorithm, self._labels = counts, algorithm, list[str]()
        self.drop_caches()

    @property
    def nbytes(self) -> int:
        return self._by_pattern.nbytes + self._by_word.nbytes

    def drop_caches(self) -> None:
        width = max(4, len(self._labels) + 1)
        self._by_pattern = Memo(width, _MEMO_BYTES)
        self._by_word = Memo(width, _MEMO_BYTES)

    def weights_changed(self, labels: list[str]) -> None:
        is_resized, self._labels = len(labels) != len(self._labels), labels
        self._by_pattern.clear()
        if is_resized:
            self.drop_caches()

    def counts_changed(self) -> None:
        self._columns = self._counts.columns(self._labels)
        self._by_word.clear()

    def sums(self, features: Features) -> tuple[Array, Array]:
        """Each text's summed weights per label, and how many of its features are known."""
        width = self._by_word.rows.shape[1]
        out = np.zeros((features.bounds.shape[1] - 1, width), self._algorithm.precision)
        try:
            if self._algorithm.uses_grams:
                self._add_words(features, out)
                self._add_features(features.keys, features.bounds[PAIR], out)
            else:
                self._add_features(features.keys, features.bounds[WORD], out)
        except BaseException:  # Rows may have been claimed and not filled.
            self._by_pattern.clear()
            self._by_word.clear()
            raise
        return out[:, : len(self._labels)], out[:, len(self._labels)]

    def _add_words(self, features: Features, out: Array) -> None:
        memo, bounds = self._by_word, features.bounds[WORD]
        for part in memo.parts(bounds[0], bounds[-1]):
            rows, new, unfilled = memo.claim(features.keys[part])
            words = features.places[part][new]
            for own, keys, key_bounds in grams_of(features.tokens, words):
                sums = np.zeros((len(key_bounds) - 1, out.shape[1]), out.dtype)
                self._add_features(
                    features.tokens.keys[words[own]], np.arange(len(key_bounds)), sums
                )
                self._add_features(keys, key_bounds, sums)
                unfilled[own] = sums
            _add(memo, rows, part.start, bounds, out)

    def _add_features(self, keys: Array, bounds: Array, out: Array) -> None:
        memo = self._by_pattern
        for part in memo.parts(bounds[0], bounds[-1]):
            _add(memo, self._rows(keys[part]), part.start, bounds, out)

    def _rows(self, keys: Array) -> Array:
        table, memo = self._counts.table, self._by_pattern
        rows = np.empty(len(keys), np.int32)
        scratch = np.empty((3, len(keys)), np.int64)
        if count := _find_rows(table, memo.index, memo.salt, memo.used, keys, rows, scratch):
            self._weigh(scratch[0, :count], memo.take(count))
        return rows

    def _weigh(self, slots: Array, out: Array) -> None:
        """Write the weights of the features in `slots` and, after them, 1 if some label has it."""
        width = len(self._labels)
        step = max(1, _CELLS_AT_ONCE // width)
        for first in range(0, len(slots), step):
            own, rows = slots[first : first + step], out[first : first + step]
            counts, weights = np.empty((2, len(own), width))
            about = np.empty((2, len(own)), np.int64)
            _read_slots(self._counts.table, self._columns, own, counts, about)
            self._algorithm.weigh(counts, about[0], weights)
            # Smoothing a word that no label has would favour the smallest label.
            rows[:, :width] = weights * about[1, :, None]
            rows[:, width] = about[1]
