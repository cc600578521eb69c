"""Sum what a batch of labelled texts adds to the counts, or takes from them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array, kernel, prefetch, unsigned
from nbstream.core.labels import members
from nbstream.core.settings import Settings
from nbstream.model import clues
from nbstream.model.algorithms import algorithm_for
from nbstream.model.clues import Tags
from nbstream.text.features import table_size
from nbstream.text.fingerprint import fingerprints, in_holdout
from nbstream.text.hashing import PAIR, WORD, home, probe
from nbstream.text.names import joined, listed, spell
from nbstream.text.tokens import Tokens

_NONE = np.zeros(0, np.int64)


class NamedCounts(NamedTuple):
    """Counts of words and clues, label after label. `sizes` says how many each label has."""

    sizes: dict[str, int]
    names: bytes
    counts: Array

    def by_label(self) -> Iterator[tuple[str, dict[str, int]]]:
        named = zip(listed(self.names), self.counts.tolist(), strict=True)
        return ((label, dict(islice(named, size))) for label, size in self.sizes.items())


class PairCounts(NamedTuple):
    """The same for pairs of words, which are too many to spell and go by their keys."""

    sizes: dict[str, int]
    keys: Array
    counts: Array


class SomeCounts(NamedTuple):
    """Some of a model's counts, or changes to them."""

    named: NamedCounts = NamedCounts({}, b"", _NONE)
    pairs: PairCounts = PairCounts({}, _NONE, _NONE)


class LabelTally(NamedTuple):
    """Changes under one label. `rows` includes the texts that a strict holdout leaves uncounted."""

    rows: int
    texts: int
    words: int


@kernel
def _sum(
    keys: Array, bounds: Array, texts: Array, labels: Array, signs: Array, seen: Array, out: Array
) -> int:
    """Sum `signs` by label and feature. `texts` are sorted by their `labels`, and one can come under several.

    A column of `out` is a key, where it first occurs, its label and its sum.
    """
    found, places, owners, sums = out[0], out[1], out[2], out[3]
    count = first = 0
    for place in range(len(texts)):
        text, label = texts[place], labels[place]
        if count and owners[count - 1] != label:
            first = count
        for feature in range(bounds[text], bounds[text + 1]):
            prefetch(seen, home(keys[unsigned(feature)], len(seen)))
        for feature in range(bounds[text], bounds[text + 1]):
            key = keys[unsigned(feature)]
            slot = probe(seen, found, first, key)
            if seen[slot] < first:
                seen[slot], new = count, unsigned(count)
                found[new], places[new], owners[new], sums[new] = key, feature, label, 0
                count += 1
            sums[unsigned(seen[slot])] += signs[text]
    return count


class Tally:
    """Counts each text under its label's key, or each of its set's. A text whose sign is -1 is taken away."""

    def __init__(
        self,
        settings: Settings,
        tokens: Tokens,
        labels: Sequence[str],
        signs: Array | None = None,
        tags: Sequence[Tags] = (),
    ) -> None:
        self._settings, self._tags = settings, tags
        self._features = algorithm_for(settings).features(tokens)
        self._signs = self._counted = np.ones(len(labels), np.int64) if signs is None else signs
        if settings.strict_holdout:
            self._counted = self._signs * ~in_holdout(self.fingerprints, settings.holdout)
        # A text comes once for each of its labels, and `_owners` holds those labels' numbers.
        self._texts = np.arange(len(labels))
        if settings.multi_label:
            sets = list(map(members, labels))
            self._texts = np.repeat(self._texts, list(map(len, sets)))
            labels = list(chain.from_iterable(sets))
        self._numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        self._owners = np.fromiter(map(self._numbers.__getitem__, labels), np.int16, len(labels))

    @cached_property
    def fingerprints(self) -> Array:
        return fingerprints(self._features.tokens)

    @cached_property
    def labels(self) -> dict[str, LabelTally]:
        amounts = self._signs, self._counted, self._counted * self._features.words
        return dict(zip(self._numbers, map(LabelTally, *map(self._by_label, amounts)), strict=True))

    def changes(self) -> SomeCounts:
        return SomeCounts(self.named(), self.pairs())

    def named(self) -> NamedCounts:
        sums = self._sums(WORD)
        _, places, owners, changes = sums[:, sums[3] != 0]
        repeats = int(np.bincount(self._texts).max(initial=1))
        names = spell(self._features, places.copy(), repeats)
        words = NamedCounts(self._sizes(owners), names, changes)
        return self._with_clues(words) if self._settings.clues and any(self._tags) else words

    def pairs(self) -> PairCounts:
        """Changes that cancel are kept, since a replica that is loading may see only one of them."""
        keys, _, owners, changes = self._sums(PAIR)
        return PairCounts(self._sizes(owners), keys, changes)

    def _by_label(self, amounts: Array) -> list[int]:
        return list(np.bincount(self._owners, amounts[self._texts]).astype(np.int64).tolist())

    def _sizes(self, owners: Array) -> dict[str, int]:
        sizes = np.bincount(owners, minlength=len(self._numbers))
        return dict(zip(self._numbers, sizes.tolist(), strict=True))

    def _sums(self, view: int) -> Array:
        keys, bounds = self._features.keys, self._features.bounds[view]
        room = self._by_label(np.diff(bounds))
        order = np.argsort(self._owners, kind="stable")
        order = order[self._counted[self._texts[order]] != 0]
        seen = np.full(table_size(max(room, default=0)), -1, np.int32)
        out = np.empty((4, sum(room)), np.int64)
        size = _sum(keys, bounds, self._texts[order], self._owners[order], self._counted, seen, out)
        return out[:, :size]

    def _with_clues(self, words: NamedCounts) -> NamedCounts:
        """Put each label's changes to its clues after those to its words."""
        more = [Counter[str]() for _ in self._numbers]
        for text, owner in zip(self._texts.tolist(), self._owners.tolist(), strict=True):
            own_clues = clues.names_of(self._settings.clues, self._tags[text])
            more[owner].update(dict.fromkeys(own_clues, self._counted.item(text)))
        sizes, names, counts = {}, list[str](), list[int]()
        for (label, own), added in zip(words.by_label(), more, strict=True):
            own.update((name, change) for name, change in added.items() if change)
            sizes[label] = len(own)
            names += own
            counts += own.values()
        return NamedCounts(sizes, joined(names), np.array(counts, np.int64))
