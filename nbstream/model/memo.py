"""Rows of weights that are worked out once and then found again by a key."""

import secrets
from collections.abc import Iterator

import numpy as np

from nbstream.core.jit import Array, kernel, prefetch, unsigned
from nbstream.text.hashing import home

_MAX_ROWS = 1 << 18
_FEWEST_ROWS = 256
_ROW = _MAX_ROWS - 1
_LOOKAHEAD = 16


@kernel
def entry_for(key: int, salt: int, row: int) -> int:
    """A row's number under the high bits of its key. A new salt disowns all entries."""
    return (key ^ salt) & ~_ROW | row


@kernel
def row_in(entry: int, key: int, salt: int) -> int:
    """The row that `entry` gives for `key`, or -1 if it is another's."""
    return entry & _ROW | -int((entry ^ key ^ salt) & ~_ROW != 0)


@kernel
def claim(index: Array, salt: int, key: int, free_row: int) -> int:
    """The key's row, which is `free_row` if it had none."""
    place = home(key, len(index))
    row = row_in(index[place], key, salt)
    row += (free_row + 1) & row >> 63
    index[place] = entry_for(key, salt, row)
    return row


@kernel
def _claim_all(index: Array, salt: int, used: int, keys: Array, rows: Array, new: Array) -> int:
    count, last = 0, len(keys) - 1
    for at in range(len(keys)):
        prefetch(index, home(keys[unsigned(min(at + _LOOKAHEAD, last))], len(index)))
        rows[at] = claim(index, salt, keys[at], used + count)
        new[unsigned(count)] = at
        count += rows[at] == used + count
    return count


class Memo:
    """Row 0 stays all zeros. A key can lose its row to another, and then gets a new one.

    It starts small, and grows with its use up to `most_bytes`.
    """

    def __init__(self, width: int, most_bytes: int) -> None:
        self._width = width
        self._most = min(_MAX_ROWS, most_bytes // (4 * width))
        self._resize(_FEWEST_ROWS)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.index.nbytes

    def _resize(self, size: int) -> None:
        self.rows = np.zeros((min(size, self._most), self._width), np.float32)
        self.index = np.zeros(1 << (len(self.rows) - 1).bit_length(), np.int64)
        self.clear()

    def clear(self) -> None:
        self.used, self.salt = 1, secrets.randbits(63)

    def parts(self, start: int, stop: int) -> Iterator[slice]:
        """Cut a range of keys into parts, making room before each for all its keys to be new."""
        if len(self.rows) < min(stop - start, self._most):
            self._resize(max(stop - start, 4 * len(self.rows)))
        while start < stop:
            if 4 * self.used > 3 * len(self.rows) and len(self.rows) < self._most:
                self._resize(4 * len(self.rows))
            elif 4 * self.used > 3 * len(self.rows):
                self.clear()
            part = slice(start, min(start + len(self.rows) // 4, stop))
            yield part
            start = part.stop

    def claim(self, keys: Array) -> tuple[Array, Array, Array]:
        """Each key's row number, the places in `keys` of those that are new, and their rows to fill."""
        rows = np.empty(len(keys), np.int32)
        new = np.empty(len(keys), np.int32)
        count = _claim_all(self.index, self.salt, self.used, keys, rows, new)
        return rows, new[:count], self.take(count)

    def take(self, count: int) -> Array:
        """The next free rows."""
        self.used += count
        return self.rows[self.used - count : self.used]
