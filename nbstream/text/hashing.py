"""The 64-bit keys that stand for features in memory. Redis stores words by name.

A key's two lowest bits say which view of the text the feature belongs to.
"""

import secrets

from nbstream.core.jit import Array, kernel, unsigned
from nbstream.text.characters import CODE_POINT

WORD, PAIR, SHORT_GRAM, LONG_GRAM = range(4)
VIEWS = 4
SEED = 0x2545F4914F6CDD1D
#: Words' keys have a secret seed, so that nobody can write two words that share a key, and so a count.
#: A stored model has its own, and this is for all others. A kernel must take it as an argument.
WORD_SEED = secrets.randbits(62) | 1 << 62
EDGE = 0  # stands for the start or the end of the text in a pair

_MULTIPLIER = 0x5851F42D4C957F2D
_LOW_HALF = 0xFFFFFFFF


@kernel
def mix(state: int, value: int) -> int:
    state = (state ^ value) * _MULTIPLIER
    return state ^ ((state >> 32) & _LOW_HALF)


@kernel
def to_key(state: int, view: int) -> int:
    """Never 0, which marks an empty place in a table."""
    return mix(state, view) & ~7 | 4 | view


@kernel
def view_of(key: int) -> int:
    return key & 3


@kernel
def home(key: int, size: int) -> int:
    """A key's place in a table whose size is a power of two."""
    # The last mask shows the compiler that it is not negative.
    return (key >> 3) & (size - 1) & _LOW_HALF


@kernel
def word_key(seed: int, chars: Array, start: int, end: int) -> int:
    """The key of `chars[start:end]`, or EDGE if that is empty."""
    state = seed
    for at in range(start, end):
        state = mix(state, chars[unsigned(at)] & CODE_POINT)
    return to_key(state, WORD) if end > start else EDGE


@kernel
def pair_key(first: int, second: int) -> int:
    return to_key(mix(mix(SEED, first), second), PAIR)


@kernel
def probe(seen: Array, keys: Array, first: int, key: int) -> int:
    """`seen` is a table of places in `keys`, where any below `first` counts as empty.

    Give the slot that holds the place of `key`, or the empty one where it would go.
    """
    slot = home(key, len(seen))
    while seen[slot] >= first and keys[unsigned(seen[slot])] != key:
        slot = home((slot + 1) << 3, len(seen))
    return slot
