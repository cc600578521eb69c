"""Learned texts, each with the evidence that it would get if it had not been learned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array
from nbstream.model.classifier import Classifier
from nbstream.model.leaving_out import SIGNALS, LeavingOut
from nbstream.model.regression import GiveWay

_MAX_SAMPLE = 8000
_MAX_CELLS = 250_000  # texts x labels
_MAX_WORDS = 250_000
_CELLS_AT_ONCE = 8000


class Sample(NamedTuple):
    """Counted texts and their label keys. `copies` says how many times each text is counted."""

    texts: Sequence[str]
    labels: Sequence[str]
    copies: Sequence[int]


class HeldOut(NamedTuple):
    """The texts of a sample that could be left out, whose positions in it are `places`.

    `signals` is texts x labels x signals, `labels` holds column numbers, and `lengths` holds the
    logarithm of one more than each text's number of words.
    """

    places: Array
    signals: Array
    labels: Array
    lengths: Array


def sample_size(classifier: Classifier) -> int:
    """How many texts to fit on, so that a fit's time and memory are bounded."""
    mean_words = 1 + sum(classifier.words.values()) // max(1, sum(classifier.texts.values()))
    return max(1, min(_MAX_SAMPLE, _MAX_CELLS // len(classifier.labels), _MAX_WORDS // mean_words))


def hold_out(classifier: Classifier, sample: Sample, give_way: GiveWay) -> HeldOut:
    """Weigh each text without its own counts and its copies'."""
    columns = {label: column for column, label in enumerate(classifier.labels)}
    labels = np.array([columns.get(label, -1) for label in sample.labels], np.int64)
    copies = np.array(sample.copies, np.int64)
    # Leaving out a label's only text would teach that evidence misleads.
    usable = np.flatnonzero(np.array([*classifier.texts.values(), 0])[labels] > copies)
    step = max(1, min(_CELLS_AT_ONCE // len(columns), sample_size(classifier) // 8))
    leaving_out, nothing = LeavingOut(classifier), np.empty(0, np.int64)
    no_signals = np.empty((0, len(columns), SIGNALS + 1), np.float32)
    parts = [HeldOut(nothing, no_signals, nothing, np.empty(0))]
    for first in range(0, len(usable), step):
        give_way()
        part = usable[first : first + step]
        features = classifier.features([sample.texts[place] for place in part.tolist()])
        signals, whole = leaving_out.signals(features, labels[part], copies[part])
        found = HeldOut(part, signals, labels[part], np.log1p(features.words))
        parts.append(HeldOut(*(column[whole] for column in found)))
    return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
