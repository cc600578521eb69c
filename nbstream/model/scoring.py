"""Sum the weights of each text's features, computing a weight only when it is first needed."""

from typing import NamedTuple

import numpy as np

from nbstream.jit import Array, kernel, prefetch
from nbstream.model import algorithms
from nbstream.model.algorithms import AUTO, KINDS, MULTINOMIAL
from nbstream.model.counts import WEIGHED, Table, find, prefetch_keys, read
from nbstream.text.features import Features
from nbstream.text.grams import MAX_GRAMS, MAX_LETTERS, gram_keys
from nbstream.text.hashing import WORD, home, view_of

_CACHE_BYTES = 64 << 20
_CACHE_ROWS = 1 << 19
_LOOKAHEAD = 12


class Scratch(NamedTuple):
    counts: Array
    kinds: Array
    sums: Array
    letters: Array
    grams: Array


def scratch_for(labels: int) -> Scratch:
    return Scratch(
        counts=np.empty(labels),
        kinds=np.empty((KINDS, labels)),
        sums=np.empty(labels + 1),
        letters=np.empty(MAX_LETTERS + 1, np.int64),
        grams=np.empty(MAX_GRAMS, np.int64),
    )


@kernel
def write_grams(features: Features, feature: int, scratch: Scratch) -> int:
    """Put the keys of a word's grams in `scratch.grams` and give their number. A pair has none."""
    if view_of(features.keys[feature]) != WORD:
        return 0
    tokens, token = features.tokens, features.places[feature]
    start, end = np.int64(tokens.starts[token]), np.int64(tokens.ends[token])
    return gram_keys(tokens.chars, start, end, scratch.letters, scratch.grams)


def cache_for(labels: int) -> Array:
    """Rows of: a weight per label, how many known features they sum, and a tag."""
    rows = min(_CACHE_ROWS, _CACHE_BYTES // (8 * (labels + 2)))
    return np.zeros((1 << rows.bit_length() - 1, labels + 2))


class Weigher(NamedTuple):
    """What turns counts into weights, and the cache of those weights.

    A key has one place in the cache, and the row there is its own if the tag is `key ^ salt`. A new
    salt so empties the cache. `auto` caches a word together with its grams, which any change in the
    counts may alter, so words have a salt of their own. `tags` is `cache` seen as integers.
    """

    algorithm: int
    alpha: float
    columns: Array
    shares: Array
    blend: Array
    cache: Array
    tags: Array
    salt: int
    word_salt: int
    scratch: Scratch


@kernel
def _weigh(table: Table, weigher: Weigher, slot: int, view: int, out: Array) -> None:
    counts, kinds = weigher.scratch.counts, weigher.scratch.kinds
    total = float(read(table, slot, weigher.columns, counts))
    if total <= 0:  # smoothing a word that no label has would favour the smallest label
        out[:] = 0
    elif weigher.algorithm == AUTO:
        algorithms.auto(counts, total, weigher.shares, weigher.blend[view], kinds, out)
    elif weigher.algorithm == MULTINOMIAL:
        algorithms.multinomial(counts, weigher.alpha, out)
    else:
        algorithms.complement(counts, total, weigher.alpha, out)
    out[len(counts)] = total > 0


@kernel
def _add_row(cache: Array, row: int, out: Array) -> None:
    for column in range(len(out)):
        out[column] += cache[row, column]


@kernel
def _add_feature(table: Table, weigher: Weigher, key: int, out: Array) -> None:
    slot = find(table.slots, key)
    if table.slots[slot, 0]:
        row, tag = home(key, len(weigher.cache)), len(out)
        if not (table.slots[slot, 1] & WEIGHED and weigher.tags[row, tag] == key ^ weigher.salt):
            _weigh(table, weigher, slot, view_of(key), weigher.cache[row])
            weigher.tags[row, tag] = key ^ weigher.salt
            table.slots[slot, 1] |= WEIGHED
        _add_row(weigher.cache, row, out)


@kernel
def _cache_word(table: Table, weigher: Weigher, features: Features, feature: int, row: int) -> None:
    key, sums, grams = features.keys[feature], weigher.scratch.sums, weigher.scratch.grams
    count = write_grams(features, feature, weigher.scratch)
    prefetch_keys(table.slots, grams, count)
    prefetch_keys(weigher.cache, grams, count)
    _weigh(table, weigher, find(table.slots, key), view_of(key), sums)
    for gram in grams[:count]:
        _add_feature(table, weigher, gram, sums)
    for column in range(len(sums)):
        weigher.cache[row, column] = sums[column]
    weigher.tags[row, len(sums)] = key ^ weigher.word_salt


@kernel
def add_weights(table: Table, weigher: Weigher, features: Features, out: Array) -> None:
    """Add to `out[text]` its features' weights per label and, last, how many were known."""
    keys, cache = features.keys, weigher.cache
    for text in range(len(out)):
        sums = out[text]
        for feature in range(features.bounds[text], features.bounds[text + 1]):
            ahead = keys[min(feature + _LOOKAHEAD, len(keys) - 1)]
            prefetch(table.slots, home(ahead, len(table.slots)))
            prefetch(cache, home(ahead, len(cache)))
            key = keys[feature]
            if weigher.algorithm == AUTO and view_of(key) == WORD:
                row = home(key, len(cache))
                if weigher.tags[row, len(sums)] != key ^ weigher.word_salt:
                    _cache_word(table, weigher, features, feature, row)
                _add_row(cache, row, sums)
            else:
                _add_feature(table, weigher, key, sums)
