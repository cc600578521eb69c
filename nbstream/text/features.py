"""The features that are counted: words and, for `auto`, pairs of neighbouring words."""

from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array, kernel, unsigned
from nbstream.text.hashing import EDGE, PAIR, WORD, pair_key, probe
from nbstream.text.tokens import Tokens


class Features(NamedTuple):
    """The words of all texts, then their pairs.

    Text `i` has the words `bounds[WORD, i]:bounds[WORD, i + 1]`, and likewise under PAIR. `places`
    holds a word's token, a pair's first token, or `~token` for the pair that opens a text.
    """

    tokens: Tokens
    keys: Array
    places: Array
    bounds: Array

    @property
    def words(self) -> Array:
        """How many each text has."""
        return np.asarray(self.bounds[WORD, 1:] - self.bounds[WORD, :-1])

    @property
    def owners(self) -> Array:
        """Each feature's text."""
        sizes = np.diff(self.bounds)
        return np.repeat(np.tile(np.arange(sizes.shape[1]), len(sizes)), sizes.ravel())


@kernel
def _add_once(features: Features, seen: Array, first: int, count: int, key: int, place: int) -> int:
    """Append a feature unless it is among those from `first` on. Give the new count."""
    slot = probe(seen, features.keys, first, key)
    if seen[slot] >= first:
        return count
    seen[slot] = count
    features.keys[unsigned(count)], features.places[unsigned(count)] = key, place
    return count + 1


@kernel
def _distinct_words_and_pairs(features: Features, seen: Array) -> None:
    keys, bounds = features.tokens.keys, features.tokens.bounds
    count = 0
    for text in range(len(bounds) - 1):
        first = count
        for token in range(bounds[text], bounds[text + 1]):
            count = _add_once(features, seen, first, count, keys[unsigned(token)], token)
        features.bounds[WORD, text + 1] = count
    features.bounds[PAIR, 0] = count
    for text in range(len(bounds) - 1):
        first, before, place = count, EDGE, ~bounds[text]
        for token in range(bounds[text], bounds[text + 1]):
            key = keys[unsigned(token)]
            count = _add_once(features, seen, first, count, pair_key(before, key), place)
            before, place = key, token
        if before != EDGE:
            count = _add_once(features, seen, first, count, pair_key(before, EDGE), place)
        features.bounds[PAIR, text + 1] = count


def table_size(entries: int) -> int:
    """The power of two that leaves a hash table of `entries` at most half full."""
    return 1 << int(2 * entries).bit_length()


def every_word(tokens: Tokens) -> Features:
    """Each word as often as it comes, and no pairs."""
    bounds = np.zeros((2, len(tokens.bounds)), np.int64)
    bounds[WORD], bounds[PAIR] = tokens.bounds, len(tokens.keys)
    return Features(tokens, tokens.keys, np.arange(len(tokens.keys), dtype=np.int32), bounds)


def distinct_words_and_pairs(tokens: Tokens) -> Features:
    """Each word and each pair of neighbours, once per text."""
    bounds = np.zeros((2, len(tokens.bounds)), np.int64)
    room = 2 * len(tokens.keys) + len(tokens.bounds)
    keys, places = np.empty(room, np.int64), np.empty(room, np.int32)
    longest = np.diff(tokens.bounds).max(initial=0)
    seen = np.full(table_size(max(longest + 1, 1000)), -1, np.int32)
    _distinct_words_and_pairs(Features(tokens, keys, places, bounds), seen)
    return Features(tokens, keys[: bounds[-1, -1]], places[: bounds[-1, -1]], bounds)
