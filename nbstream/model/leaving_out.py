"""The evidence that counted texts would get if they had not been learned."""

from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array, kernel, prefetch, unsigned
from nbstream.model.algorithms import multi_label
from nbstream.model.algorithms.auto import evidence
from nbstream.model.blend import KINDS, damping
from nbstream.model.classifier import Classifier
from nbstream.model.memo import Memo
from nbstream.model.table import Table, find, look_ahead, read
from nbstream.text.features import Features, table_size
from nbstream.text.grams import grams_of
from nbstream.text.hashing import VIEWS, WORD, mix, probe, view_of

SIGNALS = VIEWS * KINDS
_MEMO_BYTES = 24 << 20
_LOOKAHEAD = 8


class _Given(NamedTuple):
    """Features, each with its text and with how much that text and its copies gave to its count."""

    keys: Array
    texts: Array
    amounts: Array

    def part(self, chosen: slice | Array) -> "_Given":
        return _Given(*(column[chosen] for column in self))


@kernel
def _pool(given: _Given, seen: Array, leaders: Array) -> None:
    """Where a key comes several times in a text, make each of its amounts their sum."""
    keys, texts, amounts = given
    first = 0
    for index in range(len(keys)):
        if texts[index] != texts[first]:
            first = index
        slot = probe(seen, keys, first, keys[index])
        if seen[slot] < first:
            seen[slot] = index
        else:
            amounts[seen[slot]] += amounts[index]
        leaders[index] = seen[slot]
    for index in range(len(keys)):
        amounts[index] = amounts[unsigned(leaders[index])]


@kernel
def _write_cases(given: _Given, labels: Array, out: Array) -> None:
    """A key for all that a feature's evidence depends on here."""
    for index in range(len(out)):
        out[index] = mix(mix(given.keys[index], labels[given.texts[index]]), given.amounts[index])


@kernel
def _write_evidence(
    table: Table,
    columns: Array,
    shares: Array,
    given: _Given,
    labels: Array,
    is_multi_label: bool,
    scratch: Array,
    out: Array,
) -> None:
    """In a multi-label model, a text's entry in `labels` is 1 to take it from every label, or 0 from none."""
    keys, texts, amounts = given
    counts, kinds = scratch[0], scratch[1:]
    for index in range(len(keys)):
        look_ahead(table, keys, index)
        total = read(table, find(table.slots, keys[index]), columns, counts)
        label = labels[texts[index]]
        taken = min(amounts[index], counts[0 if is_multi_label else label])
        if (counts[0] if is_multi_label else total) <= taken:
            out[index] = 0
            continue
        if is_multi_label:
            for column in range(len(counts) if label else 1):
                counts[column] = max(0, counts[column] - taken)
            multi_label.evidence(counts, shares, kinds)
        else:
            counts[label] -= taken
            evidence(counts, total - taken, shares, kinds)
        for kind in range(KINDS):
            for column in range(len(counts)):
                out[index, kind * len(counts) + column] = kinds[kind, column]


@kernel
def _add_evidence(given: _Given, found: Array, rows: Array, out: Array) -> None:
    for index in range(len(rows)):
        prefetch(found, rows[min(index + _LOOKAHEAD, len(rows) - 1)])
        sums = out[given.texts[index], view_of(given.keys[index])]
        own = found[rows[index]]
        for column in range(len(sums)):
            sums[column] += own[column]


def _grams_given(features: Features, words: _Given) -> _Given:
    """A gram's count is a sum over words, and several words of one text may have it."""
    keys, sizes = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for _, own, bounds in grams_of(features.tokens, features.places[: len(words.keys)]):
        keys.append(own)
        sizes.append(np.diff(bounds))
    owners = np.repeat(np.arange(len(words.keys)), np.concatenate(sizes))
    grams = _Given(np.concatenate(keys), words.texts[owners], words.amounts[owners])
    seen = np.full(table_size(4 * np.bincount(grams.texts).max(initial=0)), -1, np.int64)
    _pool(grams, seen, np.empty_like(owners))
    return grams


class LeavingOut:
    """Good for as long as the classifier's counts stay as they are."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._memo = Memo(KINDS * len(classifier.labels), _MEMO_BYTES)
        self._columns = classifier.counts.columns(classifier.labels)
        self._shares = classifier.shares

    def signals(self, features: Features, truth: Array, copies: Array) -> tuple[Array, Array]:
        """What the shared weights multiply, as texts x labels x (kinds of evidence, then the prior).

        `truth` is texts x labels. Also gives which texts could be left out whole. The others have a copy
        under another label, which stays in the counts and would teach that rare words mislead.
        """
        classifier = self._classifier
        owners = features.owners
        words = features.bounds[WORD, -1]
        given = _Given(features.keys, owners, copies[owners])
        width = len(classifier.labels)
        labels = truth.argmax(axis=1)
        counted = classifier.counts.under(
            given.keys[:words], classifier.labels, labels[owners[:words]]
        )
        whole = np.ones(len(labels), np.bool_)
        whole[owners[:words][counted < given.amounts[:words]]] = False
        taken = _Given(
            given.keys[:words], owners[:words], np.minimum(counted, given.amounts[:words])
        )

        out = np.empty((len(labels), width, SIGNALS + 1), np.float32)
        grams = _grams_given(features, taken)
        out[:, :, :-1] = self._sums(given, grams, labels)
        out[:, :, -1] = np.log(classifier.priors)
        if classifier.settings.multi_label:
            out[:, :, :-1][truth] = self._sums(given, grams, np.ones_like(labels))[truth]
            out[:, :, -1] -= np.log(1 - classifier.priors)
        out[:, :, :-1] *= damping(features.words)[:, None, None]
        return out, whole

    def _sums(self, given: _Given, grams: _Given, labels: Array) -> Array:
        width = len(self._shares)
        sums = np.zeros((len(labels), VIEWS, KINDS * width), np.float32)
        self._add(given, labels, sums)
        self._add(grams, labels, sums)
        return sums.reshape(len(labels), SIGNALS, width).transpose(0, 2, 1)

    def _add(self, given: _Given, labels: Array, sums: Array) -> None:
        model = (self._classifier.counts.table, self._columns, self._shares)
        memo = self._memo
        scratch = np.empty((1 + KINDS, len(self._shares)))
        for part in map(given.part, memo.parts(0, len(given.keys))):
            cases = np.empty_like(part.keys)
            _write_cases(part, labels, cases)
            rows, new, unfilled = memo.claim(cases)
            _write_evidence(
                *model,
                part.part(new),
                labels,
                self._classifier.settings.multi_label,
                scratch,
                unfilled,
            )
            _add_evidence(part, memo.rows, rows, sums)
