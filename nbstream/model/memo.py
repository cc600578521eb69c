"""Rows of weights that are worked out once and then found again by a key."""

import secrets

import numpy as np

from nbstream.jit import Array, kernel, prefetch, unsigned
from nbstream.text.hashing import home

MAX_ROWS = 1 << 18
_ROW = MAX_ROWS - 1
_LOOKAHEAD = 16


@kernel
def _claim(index: Array, salt: int, used: int, keys: Array, rows: Array, new: Array) -> int:
    """An entry of the index is a row's number under the high bits of its `key ^ salt`."""
    count, last = 0, len(keys) - 1
    for at in range(len(keys)):
        prefetch(index, home(keys[unsigned(min(at + _LOOKAHEAD, last))], len(index)))
        place, tag = home(keys[at], len(index)), (keys[at] ^ salt) & ~_ROW
        is_new = index[place] & ~_ROW != tag
        entry = index[place] ^ ((index[place] ^ (tag | used + count)) & -int(is_new))
        index[place], rows[at], new[unsigned(count)] = entry, entry & _ROW, at
        count += is_new
    return count


class Memo:
    """Row 0 stays all zeros. A key can lose its row to another, and then gets a new one."""

    def __init__(self, width: int, most_bytes: int) -> None:
        size = min(MAX_ROWS, most_bytes // (4 * width))
        self.rows = np.zeros((size, width), np.float32)
        self._index = np.zeros(1 << (size - 1).bit_length(), np.int64)
        #: The most keys to claim at once.
        self.step = size // 4
        self.clear()

    def clear(self) -> None:
        self.used, self._salt = 1, secrets.randbits(63)

    @property
    def is_full(self) -> bool:
        return self.used + self.step > len(self.rows)

    def claim(self, keys: Array) -> tuple[Array, Array, Array]:
        """Each key's row number, the places in `keys` of those that are new, and their rows to fill."""
        rows, new = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
        count = _claim(self._index, self._salt, self.used, keys, rows, new)
        self.used += count
        return rows, new[:count], self.rows[self.used - count : self.used]
