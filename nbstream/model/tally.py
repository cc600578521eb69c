"""Sum what a batch of labelled texts adds to the counts, or takes from them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array, kernel, prefetch, unsigned
from nbstream.core.labels import members
from nbstream.core.settings import Settings
from nbstream.model import clues
from nbstream.model.algorithms import algorithm_for
from nbstream.model.clues import Tags
from nbstream.text.features import Features, table_size
from nbstream.text.fingerprint import fingerprints, in_holdout
from nbstream.text.hashing import home, probe
from nbstream.text.names import joined, listed, parse, spell
from nbstream.text.tokens import Tokens


class NamedCounts(NamedTuple):
    """Counts, or changes to them, label after label. `sizes` says how many each label has."""

    sizes: dict[str, int]
    names: bytes
    counts: Array

    def owners(self) -> Array:
        """For each count, its label's place in `sizes`."""
        return np.repeat(np.arange(len(self.sizes)), list(self.sizes.values()))

    def by_label(self) -> Iterator[tuple[str, dict[str, int]]]:
        named = zip(listed(self.names), self.counts.tolist(), strict=True)
        return ((label, dict(islice(named, size))) for label, size in self.sizes.items())


NO_COUNTS = NamedCounts({}, b"", np.zeros(0, np.int64))


class LabelTally(NamedTuple):
    """Changes under one label. `rows` includes the texts that a strict holdout leaves uncounted."""

    rows: int
    texts: int
    words: int


class Tally(NamedTuple):
    """`keys` are those of the names in `changes`; `fingerprints` are the texts'."""

    labels: dict[str, LabelTally]
    changes: NamedCounts
    keys: Array
    fingerprints: Array


@kernel
def _sum(
    features: Features, texts: Array, labels: Array, signs: Array, seen: Array, out: Array
) -> int:
    """Sum `signs` by label and feature. `texts` are sorted by their `labels`, and one can come under several.

    A row of `out` is a key, where it first occurs, its label and its sum.
    """
    keys, bounds = features.keys, features.bounds
    count = first = 0
    for place in range(len(texts)):
        text, label = texts[place], labels[place]
        if count and out[count - 1, 2] != label:
            first = count
        for view in range(len(bounds)):
            for feature in range(bounds[view, text], bounds[view, text + 1]):
                prefetch(seen, home(keys[unsigned(feature)], len(seen)))
        for view in range(len(bounds)):
            for feature in range(bounds[view, text], bounds[view, text + 1]):
                key = keys[unsigned(feature)]
                slot = probe(seen, out[:, 0], first, key)
                if seen[slot] < first:
                    seen[slot], row = count, out[unsigned(count)]
                    row[0], row[1], row[2], row[3] = key, feature, label, 0
                    count += 1
                out[unsigned(seen[slot]), 3] += signs[text]
    return count


def _with_clues(changes: NamedCounts, more: dict[str, Counter[str]]) -> tuple[NamedCounts, Array]:
    """Put each label's changes to its clues after those to its words and pairs."""
    sizes, names, counts = {}, list[str](), list[int]()
    for label, own in changes.by_label():
        own.update((name, change) for name, change in more[label].items() if change)
        sizes[label] = len(own)
        names += own
        counts += own.values()
    return NamedCounts(sizes, joined(names), np.array(counts, np.int64)), parse(
        joined(names), len(names)
    ).keys


def tally(
    settings: Settings,
    tokens: Tokens,
    labels: Sequence[str],
    signs: Array | None = None,
    tags: Sequence[Tags] = (),
) -> Tally:
    """Count each text under its label's key, or each of its set's: once, or minus once where its
    sign is -1.
    """
    added = np.ones(len(labels), np.int64) if signs is None else signs
    features, prints = algorithm_for(settings).features(tokens), fingerprints(tokens)
    counted = added * ~in_holdout(prints, settings.holdout) if settings.strict_holdout else added
    texts = np.arange(len(labels))
    if settings.multi_label:
        sets = list(map(members, labels))
        texts, labels = np.repeat(texts, list(map(len, sets))), list(chain.from_iterable(sets))
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    numbered = np.fromiter(map(numbers.__getitem__, labels), np.int16, len(labels))

    def by_label(amounts: Array) -> list[int]:
        return list(np.bincount(numbered, amounts[texts]).astype(np.int64).tolist())

    room, order = (
        by_label(np.diff(features.bounds).sum(axis=0)),
        np.argsort(numbered, kind="stable"),
    )
    seen, sums = (
        np.full(table_size(max(room, default=0)), -1, np.int32),
        np.empty((sum(room), 4), np.int64),
    )
    sums = sums[: _sum(features, texts[order], numbered[order], counted, seen, sums)]
    keys, places, owners, changes = (sums if sums[:, 3].all() else sums[sums[:, 3] != 0]).T.copy()
    sizes = np.bincount(owners, minlength=len(numbers)).tolist()
    repeats = int(np.bincount(texts).max(initial=1))
    named = NamedCounts(
        dict(zip(numbers, sizes, strict=True)), spell(features, places, repeats), changes
    )
    if settings.clues and any(tags):
        more: dict[str, Counter[str]] = {label: Counter() for label in numbers}
        for text, label in zip(texts.tolist(), labels, strict=True):
            more[label].update(
                dict.fromkeys(clues.names_of(settings.clues, tags[text]), counted.item(text))
            )
        named, keys = _with_clues(named, more)
    totals = map(LabelTally, *map(by_label, (added, counted, counted * features.words)))
    return Tally(dict(zip(numbers, totals, strict=True)), named, keys, prints)
