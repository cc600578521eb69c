"""Sum the weights of each text's features, computing a weight only when it is first needed."""

from typing import NamedTuple

import numpy as np

from nbstream.jit import Array, kernel, prefetch
from nbstream.model import algorithms
from nbstream.model.algorithms import AUTO, KINDS, MULTINOMIAL
from nbstream.model.counts import Table, find, note_of, prefetch_keys, read, set_note
from nbstream.text.features import Features
from nbstream.text.grams import MAX_GRAMS, MAX_LETTERS, gram_keys
from nbstream.text.hashing import WORD, home, view_of

_CACHE_BYTES = 192 << 20
_CACHE_ROWS = 1 << 20
_AT_ONCE = MAX_GRAMS
_LOOKAHEAD = 64


class Scratch(NamedTuple):
    counts: Array
    kinds: Array
    weights: Array
    sums: Array
    letters: Array
    grams: Array
    rows: Array
    doubts: Array
    new_words: Array


def scratch_for(labels: int) -> Scratch:
    return Scratch(
        counts=np.empty(labels),
        kinds=np.empty((KINDS, labels)),
        weights=np.empty(labels + 1),
        sums=np.empty(labels + 1),
        letters=np.empty(MAX_LETTERS + 1, np.int64),
        grams=np.empty(MAX_GRAMS, np.int64),
        rows=np.empty(_AT_ONCE, np.int64),
        doubts=np.empty(_AT_ONCE, np.int64),
        new_words=np.empty(_AT_ONCE, np.int64),
    )


@kernel
def write_grams(features: Features, feature: int, scratch: Scratch) -> int:
    """Put the keys of a word's grams in `scratch.grams` and give their number. A pair has none."""
    if view_of(features.keys[feature]) != WORD:
        return 0
    tokens, token = features.tokens, features.places[feature]
    start, end = tokens.starts[token], tokens.ends[token]
    return gram_keys(tokens.chars, start, end, scratch.letters, scratch.grams)


def cache_for(labels: int) -> Array:
    """Rows of: a weight per label, how many known features they sum, and a 64-bit tag at the end."""
    width = labels // 2 * 2 + 4
    rows = min(_CACHE_ROWS, _CACHE_BYTES // (4 * width))
    return np.zeros((1 << rows.bit_length() - 1, width), np.float32)


class Weigher(NamedTuple):
    """What turns counts into weights, and the cache of those weights.

    A row of the cache is a feature's if its tag is `key ^ salt`, so a new salt empties the cache.
    The first half is filled in rotation, which keeps it dense, and a feature's note in the table
    says where its row is. The second half holds `auto`'s words, known or not, by hash: each summed
    with its grams, which any change in the counts may alter, so they have a salt of their own.
    `tags` is a view of the rows' ends, and `last_row` holds the row filled last.
    """

    algorithm: int
    alpha: float
    columns: Array
    shares: Array
    blend: Array
    cache: Array
    tags: Array
    last_row: Array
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
def _put_row(weigher: Weigher, row: int, tag: int, weights: Array) -> None:
    for column in range(len(weights)):
        weigher.cache[row, column] = weights[column]
    weigher.tags[row] = tag


@kernel
def _add_rows(cache: Array, rows: Array, count: int, out: Array) -> None:
    if not 3 <= len(out) <= 4:
        for index in range(count):
            weights = cache[rows[index]]
            for column in range(len(out)):
                out[column] += weights[column]
        return
    a = b = c = d = 0.0  # for two or three labels, the sums fit in registers
    for index in range(count):
        row = np.uint64(rows[index])
        a, b, c, d = a + cache[row, 0], b + cache[row, 1], c + cache[row, 2], d + cache[row, 3]
    out[0] += a
    out[1] += b
    out[2] += c
    if len(out) == 4:
        out[3] += d


@kernel
def _add_features(table: Table, weigher: Weigher, keys: Array, out: Array) -> None:
    """Add the weights of at most _AT_ONCE features.

    A mispredicted branch costs five times a lookup, so the first loop has none: it sorts the keys
    into those cached and those in doubt, and passes over those that are surely unknown.
    """
    slots, cache, tags = table.slots, weigher.cache, weigher.tags
    rows, doubts, weights = weigher.scratch.rows, weigher.scratch.doubts, weigher.scratch.weights
    half = len(cache) // 2
    cached = doubted = 0
    for index in range(len(keys)):
        key = keys[index]
        slot = home(key, len(slots))
        row = note_of(slots, slot) & (half - 1) & -int(slots[slot, 0] == key)
        is_cached = tags[np.uint64(row)] == key ^ weigher.salt
        rows[np.uint64(cached)], doubts[np.uint64(doubted)] = row, key
        cached += is_cached
        doubted += (slots[slot, 0] != 0) ^ is_cached
    _add_rows(cache, rows, cached, out)

    for index in range(doubted):
        key = doubts[index]
        slot = find(slots, key)
        if slots[slot, 0]:
            row = note_of(slots, slot) & (half - 1)
            if tags[row] != key ^ weigher.salt:
                row = weigher.last_row[0] = weigher.last_row[0] % (half - 1) + 1  # never 0
                _weigh(table, weigher, slot, view_of(key), weights)
                _put_row(weigher, row, key ^ weigher.salt, weights)
                set_note(slots, slot, row)
            rows[0] = row
            _add_rows(cache, rows, 1, out)


@kernel
def _word_row(cache: Array, key: int) -> int:
    return len(cache) // 2 + home(key, len(cache) // 2)


@kernel
def _add_words(
    table: Table, weigher: Weigher, features: Features, first: int, stop: int, out: Array
) -> None:
    """Add the weights of at most _AT_ONCE words, each with its grams."""
    keys, scratch = features.keys, weigher.scratch
    cached = missed = 0
    for feature in range(first, stop):
        key = keys[np.uint64(feature)]
        row = _word_row(weigher.cache, key)
        is_cached = weigher.tags[row] == key ^ weigher.word_salt
        scratch.rows[np.uint64(cached)], scratch.new_words[np.uint64(missed)] = row, feature
        cached += is_cached
        missed += not is_cached
    _add_rows(weigher.cache, scratch.rows, cached, out)

    for index in range(missed):
        feature = scratch.new_words[index]
        key, count = keys[feature], write_grams(features, feature, scratch)
        prefetch_keys(table.slots, scratch.grams, count)
        _weigh(table, weigher, find(table.slots, key), WORD, scratch.sums)
        _add_features(table, weigher, scratch.grams[:count], scratch.sums)
        scratch.rows[0] = row = _word_row(weigher.cache, key)
        _put_row(weigher, row, key ^ weigher.word_salt, scratch.sums)
        _add_rows(weigher.cache, scratch.rows, 1, out)


@kernel
def _prefetch_ahead(table: Table, weigher: Weigher, features: Features, text: int) -> None:
    """Start loading the slots of the text after next, and the rows that the next one's slots name."""
    keys, bounds, slots = features.keys, features.bounds, table.slots
    if text + 3 >= len(bounds):
        return
    by_word = weigher.algorithm == AUTO
    first, others = bounds[text + 2], bounds[text + 2] + features.words[text + 2] * by_word
    for feature in range(first, min(others, first + _LOOKAHEAD)):
        prefetch(weigher.tags, _word_row(weigher.cache, keys[np.uint64(feature)]))
    for feature in range(others, min(bounds[text + 3], others + _LOOKAHEAD)):
        prefetch(slots, home(keys[np.uint64(feature)], len(slots)))
    others = bounds[text + 1] + features.words[text + 1] * by_word
    for feature in range(others, min(first, others + _LOOKAHEAD)):
        prefetch(weigher.tags, note_of(slots, home(keys[np.uint64(feature)], len(slots))))


@kernel
def add_weights(table: Table, weigher: Weigher, features: Features, out: Array) -> None:
    """Add to `out[text]` its features' weights per label and, last, how many were known."""
    keys, bounds = features.keys, features.bounds
    for text in range(len(out)):
        first, stop = bounds[text], bounds[text + 1]
        _prefetch_ahead(table, weigher, features, text)
        words_end = first + features.words[text] if weigher.algorithm == AUTO else first
        for part in range(first, words_end, _AT_ONCE):
            _add_words(table, weigher, features, part, min(part + _AT_ONCE, words_end), out[text])
        for part in range(words_end, stop, _AT_ONCE):
            _add_features(table, weigher, keys[part : min(part + _AT_ONCE, stop)], out[text])
