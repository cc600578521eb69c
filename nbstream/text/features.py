"""The features that are counted: words and, for `auto`, pairs of neighbouring words.

A pair's name is its words with a space between. The start and the end of a text count as empty
words, so "so good" has the pairs " so", "so good" and "good ".
"""

from typing import NamedTuple

import numpy as np

from nbstream.jit import Array, kernel
from nbstream.schema import Algorithm
from nbstream.text.characters import BLANK, decode
from nbstream.text.hashing import EDGE, PAIR, home, pair_key, view_of
from nbstream.text.tokens import Tokens

NAME_END = ord("\n")


class Features(NamedTuple):
    """Text `i` has features `bounds[i]:bounds[i + 1]`, of which `words[i]` are words.

    `places` holds a word's token, a pair's first token, or `~token` for the pair that opens a text.
    """

    tokens: Tokens
    keys: Array
    places: Array
    bounds: Array
    words: Array


@kernel
def _add_once(features: Features, seen: Array, first: int, count: int, key: int, place: int) -> int:
    """Append a feature unless it is among those from `first` on. Give the new count."""
    slot = home(key, len(seen))
    while seen[slot] >= first:
        if features.keys[seen[slot]] == key:
            return count
        slot = (slot + 1) & (len(seen) - 1)
    seen[slot] = count
    features.keys[count], features.places[count] = key, place
    return count + 1


@kernel
def _distinct_words_and_pairs(features: Features, seen: Array) -> None:
    keys, bounds = features.tokens.keys, features.tokens.bounds
    count = 0
    for text in range(len(bounds) - 1):
        first, start, stop = count, bounds[text], bounds[text + 1]
        for token in range(start, stop):
            count = _add_once(features, seen, first, count, keys[token], token)
        features.words[text] = count - first
        if stop > start:
            count = _add_once(features, seen, first, count, pair_key(EDGE, keys[start]), ~start)
        for token in range(start, stop):
            pair = pair_key(keys[token], keys[token + 1] if token + 1 < stop else EDGE)
            count = _add_once(features, seen, first, count, pair, token)
        features.bounds[text + 1] = count


def table_size(entries: int) -> int:
    """The power of two that leaves a hash table of `entries` at most half full."""
    return 1 << int(2 * entries).bit_length()


def extract(tokens: Tokens, algorithm: Algorithm) -> Features:
    """`auto` takes each word and pair once per text; the others take every word as it comes."""
    lengths = np.diff(tokens.bounds)
    if algorithm != "auto":
        places = np.arange(len(tokens.keys), dtype=np.int32)
        return Features(tokens, tokens.keys, places, tokens.bounds, lengths)
    room = 2 * len(tokens.keys) + len(lengths)
    keys, places = np.empty(room, np.int64), np.empty(room, np.int32)
    features = Features(tokens, keys, places, np.zeros_like(tokens.bounds), np.empty_like(lengths))
    seen = np.full(table_size(max(2 * lengths.max(initial=0) + 1, 1000)), -1, np.int32)
    _distinct_words_and_pairs(features, seen)
    count = features.bounds[-1]
    return features._replace(keys=keys[:count], places=places[:count])


@kernel
def _copy_token(tokens: Tokens, token: int, out: Array, size: int) -> int:
    for at in range(tokens.starts[token], tokens.ends[token]):
        out[size] = tokens.chars[at]
        size += 1
    return size


@kernel
def _spell(features: Features, chosen: Array, out: Array) -> int:
    tokens, size = features.tokens, 0
    for feature in chosen:
        key, place = features.keys[feature], features.places[feature]
        if place >= 0:
            size = _copy_token(tokens, place, out, size)
        if view_of(key) == PAIR:
            out[size] = BLANK
            size += 1
            if place < 0:
                size = _copy_token(tokens, ~place, out, size)
            elif key != pair_key(tokens.keys[place], EDGE):
                size = _copy_token(tokens, place + 1, out, size)
        out[size] = NAME_END
        size += 1
    return size


def names(features: Features, chosen: Array) -> list[str]:
    """The names of the features at the positions `chosen`."""
    places = features.places[chosen]
    first = np.where(places < 0, ~places, places)
    lengths = np.append(features.tokens.ends - features.tokens.starts, 0)
    out = np.empty((lengths[first] + lengths[first + 1] + 2).sum(), np.int32)
    return decode(out[: _spell(features, chosen, out)]).split("\n")[:-1]
