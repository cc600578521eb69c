"""Sum what a batch of labelled texts adds to the counts, or takes from them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array, kernel, prefetch, unsigned
from nbstream.core.settings import Settings
from nbstream.model.algorithms import algorithm_for
from nbstream.text.features import Features, table_size
from nbstream.text.fingerprint import fingerprints, in_holdout
from nbstream.text.hashing import home, probe
from nbstream.text.names import listed, spell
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
    """Sum `signs` by label and feature, for `texts` sorted by label.

    A row of `out` is a key, where it first occurs, its label and its sum.
    """
    keys, bounds = features.keys, features.bounds
    count = first = 0
    for text in texts:
        if count and out[count - 1, 2] != labels[text]:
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
                    row[0], row[1], row[2], row[3] = key, feature, labels[text], 0
                    count += 1
                out[unsigned(seen[slot]), 3] += signs[text]
    return count


def tally(
    settings: Settings, tokens: Tokens, labels: Sequence[str], signs: Array | None = None
) -> Tally:
    """Count each text under its label key: once, or minus once where its sign is -1."""
    added = np.ones(len(labels), np.int64) if signs is None else signs
    features, prints = algorithm_for(settings).features(tokens), fingerprints(tokens)
    counted = added * ~in_holdout(prints, settings.holdout) if settings.strict_holdout else added
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    numbered = np.fromiter(map(numbers.__getitem__, labels), np.int16, len(labels))

    def by_label(amounts: Array) -> list[int]:
        return list(np.bincount(numbered, amounts).astype(np.int64).tolist())

    most = max(by_label(np.diff(features.bounds).sum(axis=0)), default=0)
    seen, sums = (
        np.full(table_size(most), -1, np.int32),
        np.empty((len(features.keys), 4), np.int64),
    )
    sums = sums[
        : _sum(features, np.argsort(numbered, kind="stable"), numbered, counted, seen, sums)
    ]
    keys, places, owners, changes = (sums if sums[:, 3].all() else sums[sums[:, 3] != 0]).T.copy()
    sizes = np.bincount(owners, minlength=len(numbers)).tolist()
    totals = map(LabelTally, *map(by_label, (added, counted, counted * features.words)))
    return Tally(
        dict(zip(numbers, totals, strict=True)),
        NamedCounts(dict(zip(numbers, sizes, strict=True)), spell(features, places), changes),
        keys,
        prints,
    )
