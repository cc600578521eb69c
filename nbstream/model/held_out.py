"""Learned texts, each scored as if it had not been learned.

The blends, the thresholds and the search for wrong labels all go by these scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array
from nbstream.core.labels import members
from nbstream.model.blend import NO, YES, Blend
from nbstream.model.classifier import Classifier
from nbstream.model.clues import SIGNALS_PER_CLUE, Tags
from nbstream.model.cuts import Scored
from nbstream.model.leaving_out import SIGNALS, LeavingOut
from nbstream.model.regression import GiveWay
from nbstream.text.features import Features

_MAX_SAMPLE = 16_000
_MAX_CELLS = 500_000  # texts x labels
_MAX_WORDS = 500_000
_CELLS_AT_ONCE = 8000


class Sample(NamedTuple):
    """Counted texts with their label keys and tags. `copies` says how many times each text is counted."""

    texts: Sequence[str]
    labels: Sequence[str]
    copies: Sequence[int]
    tags: Sequence[Tags] = ()


class HeldOut(NamedTuple):
    """The texts of a sample that could be left out, whose positions in it are `places`.

    `truth` is texts x labels, and says which each text has. `lengths` holds the logarithm of one more than
    its number of words. `signals` is texts x labels x (kinds of evidence, the prior, the clues) or, for an
    algorithm that has no blend, texts x labels x its one score. A text is not `whole` if a copy of it
    under another label stays in the counts.
    """

    places: Array
    signals: Array
    truth: Array
    lengths: Array
    whole: Array

    def part(self, chosen: Array) -> "HeldOut":
        return HeldOut(*(column[chosen] for column in self))

    def yes_or_no(self, column: int) -> "HeldOut":
        """For one label of a multi-label model, the same texts as two labels: `NO` and `YES`."""
        half = self.signals[:, column, None] / 2
        has = self.truth[:, column, None]
        return self._replace(signals=np.hstack([-half, half]), truth=np.hstack([~has, has]))

    def scores(self, blend: Blend, labels: Sequence[str]) -> Array:
        terms = blend.own_terms(labels)
        trust = np.zeros(self.signals.shape[1:], np.float32)
        trust[:, :SIGNALS] = blend.weights_by_label(terms).reshape(SIGNALS, -1).T
        trust[:, SIGNALS : SIGNALS + 1 + len(blend.clues)] = blend.prior, *blend.clues
        biases, per_length = np.array([(term.bias, term.length) for term in terms]).T
        own = biases + (self.lengths - blend.mean_length)[:, None] * per_length
        return np.asarray(np.einsum("nck,ck->nc", self.signals, trust) + own)


def sample_size(classifier: Classifier) -> int:
    """How many texts to fit on, so that a fit's time and memory are bounded."""
    mean_words = 1 + sum(classifier.words.values()) // max(1, sum(classifier.texts.values()))
    return max(1, min(_MAX_SAMPLE, _MAX_CELLS // len(classifier.labels), _MAX_WORDS // mean_words))


def truth_of(known: Sequence[str], labels: Sequence[str]) -> Array:
    """Texts x `known` labels, from each text's label or set of them."""
    rows = {label: np.isin(known, members(label)) for label in set(labels)}
    return np.array([rows[label] for label in labels], np.bool_).reshape(len(labels), len(known))


def _textbook_scores(classifier: Classifier, features: Features, own: Array) -> Array:
    """`own` is texts x labels, and says how many times each text is counted under each."""
    owners, algorithm = features.owners, classifier.algorithm
    _, places, repeats = np.unique(
        features.keys + owners * 8, return_inverse=True, return_counts=True
    )
    counts = classifier.counts.rows(features.keys, classifier.labels)
    counts = np.maximum(0, counts - own[owners] * repeats[places, None])
    weights = np.empty_like(counts)
    is_known = counts.any(axis=1)
    sums = np.zeros(own.shape)
    algorithm.weigh(counts, owners, weights)
    np.add.at(sums, owners[is_known], weights[is_known])
    known = np.bincount(owners, is_known, len(own))
    return np.asarray(
        algorithm.evidence(sums, known, features.words) + algorithm.bias(known, features.words)
    )


def hold_out(classifier: Classifier, sample: Sample, give_way: GiveWay = lambda: None) -> HeldOut:
    """Weigh each text without its own counts and its copies'."""
    truth = truth_of(classifier.labels, sample.labels)
    copies = np.array(sample.copies, np.int64)
    # Leaving out a label's only text would teach that evidence misleads.
    usable = np.flatnonzero((truth * list(classifier.texts.values())).max(axis=1) > copies)
    step = max(1, min(_CELLS_AT_ONCE // len(classifier.labels), sample_size(classifier) // 8))
    clues, is_fitted = classifier.settings.clues, classifier.algorithm.is_fitted
    width = SIGNALS + 1 + SIGNALS_PER_CLUE * len(clues) if is_fitted else 1
    signals = np.zeros((len(usable), len(classifier.labels), width), np.float32)
    held = HeldOut(
        usable, signals, truth[usable], np.empty(len(usable)), np.ones(len(usable), np.bool_)
    )
    leaving_out = LeavingOut(classifier)
    for first in range(0, len(usable), step):
        give_way()
        rows = slice(first, first + step)
        part = usable[first : first + step]
        features = classifier.features([sample.texts[place] for place in part.tolist()])
        own = truth[part] * copies[part, None]
        held.lengths[rows] = np.log1p(features.words)
        if not is_fitted:
            signals[rows, :, 0] = _textbook_scores(classifier, features, own)
            continue
        signals[rows, :, : SIGNALS + 1], held.whole[rows] = leaving_out.signals(
            features, truth[part], copies[part]
        )
        if clues and sample.tags:
            signals[rows, :, SIGNALS + 1 :] = classifier.clue_signals(
                [sample.tags[place] for place in part.tolist()], own
            )
    return held


def scored(classifier: Classifier, held: HeldOut, blend: Blend) -> Scored:
    """The probabilities of the classifier's `classes`, under a blend that need not be the one it uses."""
    if not classifier.algorithm.is_fitted:
        scores = held.signals[:, :, 0].astype(np.float64)
    elif classifier.settings.multi_label:
        scores = np.zeros(held.truth.shape)
        for column, label in enumerate(classifier.classes, 1):
            no, yes = held.yes_or_no(column).scores(blend.part(label), (NO, YES)).T
            scores[:, column] = yes - no
    else:
        scores = held.scores(blend, classifier.labels)
    chances = classifier.algorithm.probabilities(scores)
    several = classifier.settings.multi_label
    return Scored(
        classifier.classes, chances, held.truth[:, several:], np.ones(len(chances)), several
    )
