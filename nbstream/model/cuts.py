"""Thresholds: from which confidence on a label's predictions reach a wanted precision."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from nbstream.core.errors import InputError
from nbstream.core.labels import as_set, clean_label, label_key
from nbstream.core.reports import CurvePoint, Threshold, Thresholds

Numbers = NDArray[np.floating]
Flags = NDArray[np.bool_]

_Z = 1.28  # The precision is at least the target with a confidence of 90%.
_Z_TO_REFUTE = 2.0
_POINTS = 60
NEVER = 2.0  # No confidence reaches this cut.


class Cuts(msgspec.Struct, omit_defaults=True):
    """A threshold for each label's key that has one, and the share of texts with no sure label."""

    #: The cut, the precision, the recall, and the share of the label's predictions under the cut.
    found: dict[str, tuple[float, float, float, float]] = {}
    review: float = 1

    def of(self, labels: Sequence[str]) -> list[float]:
        return [self.found[label][0] if label in self.found else NEVER for label in labels]

    def report(self, targets: Mapping[str, float], names: Mapping[str, str]) -> Thresholds:
        fields = "cut", "precision", "recall", "review"
        each = {
            names.get(label, label): Threshold(
                target=target, **dict(zip(fields, self.found.get(label, ()), strict=False))
            )
            for label, target in sorted(targets.items())
        }
        return Thresholds(labels=each, review=self.review)


def clean_targets(targets: Mapping[Any, Any]) -> dict[str, float]:
    """Labels with their wanted precision. None, or 0, takes a label's target away."""
    cleaned = {}
    for name, target in targets.items():
        if not (label := clean_label(name)):
            raise InputError("a threshold needs a label")
        if not (isinstance(precision := target or 0, int | float) and 0 <= precision < 1):
            raise InputError(
                f"the precision for {label!r} must be between 0 and 1, such as 0.95, not {target!r}"
            )
        cleaned[label] = float(precision)
    return cleaned


def by_key(targets: Mapping[str, float]) -> dict[str, float]:
    return {label_key(label): target for label, target in targets.items()}


def said(probabilities: Numbers, *, multi_label: bool) -> Flags:
    """Texts x labels: those over a half or, with one label a text, the likeliest."""
    if multi_label or not probabilities.size:
        return probabilities > 0.5
    return np.asarray(
        (probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1]))
        & (probabilities > 0)
    )


def predicted_labels(
    probabilities: Numbers, labels: Sequence[str], *, multi_label: bool
) -> list[str]:
    """Each text's label, or set of labels."""
    flags = said(probabilities, multi_label=multi_label).tolist()
    return [(as_set if multi_label else "".join)(compress(labels, own)) for own in flags]


def _wilson(precision: Numbers, n: Numbers, z: float) -> Numbers:
    """The upper bound of a proportion or, for a negative `z`, the lower."""
    spread = z * np.sqrt(np.maximum(0, precision * (1 - precision)) / n + z**2 / (4 * n**2))
    return (precision + z**2 / (2 * n) + spread) / (1 + z**2 / n)


class _Curve(NamedTuple):
    """For each distinct confidence, from the highest down, what the predictions at or over it are like."""

    cuts: Numbers
    taken: Numbers
    hits: Numbers
    size: Numbers  # So many texts of equal weight would say as much.


class Scored(NamedTuple):
    """Held-out texts x `labels`, and how much each text counts.

    >>> chances = np.linspace(0.5, 1, 500)
    >>> truth = np.column_stack([chances > 0.7, chances <= 0.7])
    >>> scored = Scored("ab", np.column_stack([chances, 1 - chances]), truth, np.ones(500), False)
    >>> round(scored.cuts({"a": 0.99}).found["a"][0], 2)
    0.7
    """

    labels: Sequence[str]
    probabilities: Numbers
    truth: Flags
    weights: Numbers
    multi_label: bool

    def _curves(self, targets: Mapping[str, float]) -> Iterator[tuple[int, str, _Curve]]:
        predicted = said(self.probabilities, multi_label=self.multi_label)
        for column, label in enumerate(self.labels):
            if label in targets and len(texts := np.flatnonzero(predicted[:, column])):
                texts = texts[np.argsort(-self.probabilities[texts, column], kind="stable")]
                # Predictions travel as float32, and a cut must not fall between two roundings of one value.
                confidences = self.probabilities[texts, column].astype(np.float32)
                weights = self.weights[texts]
                ends = np.flatnonzero(np.diff(confidences, append=-1))
                taken, hits, squares = np.cumsum(
                    [weights, weights * self.truth[texts, column], weights**2], axis=1
                )[:, ends]
                yield column, label, _Curve(confidences[ends], taken, hits, taken**2 / squares)

    def cuts(self, targets: Mapping[str, float]) -> Cuts:
        """For each label, the lowest cut that reaches its target, if any does."""
        cuts = Cuts()
        for column, label, (own, taken, hits, size) in self._curves(targets):
            if len(reaching := np.flatnonzero(_wilson(hits / taken, size, -_Z) >= targets[label])):
                at = reaching[-1]
                figures = (
                    hits[at] / taken[at],
                    hits[at] / (self.weights @ self.truth[:, column]),
                    1 - taken[at] / taken[-1],
                )
                precision, recall, review = np.round(figures, 4).tolist()
                cuts.found[label] = float(own[at]), precision, recall, review
        if cuts.found:
            sure = said(self.probabilities, multi_label=self.multi_label) & (
                self.probabilities >= cuts.of(self.labels)
            )
            cuts.review = round(float(np.average(~sure.any(axis=1), weights=self.weights)), 4)
        return cuts

    def curves(self) -> dict[str, list[CurvePoint]]:
        """Some of each label's possible cuts, from the highest down."""
        return {
            label: [
                CurvePoint(
                    cut=cuts[at],
                    precision=hits[at] / taken[at],
                    recall=hits[at] / max(1, self.truth[:, column].sum()),
                )
                for at in np.unique(np.linspace(0, len(cuts) - 1, _POINTS).astype(int)).tolist()
            ]
            for column, label, (cuts, taken, hits, _) in self._curves(dict.fromkeys(self.labels, 0))
        }

    def refutes(self, cuts: Cuts, targets: Mapping[str, float]) -> bool:
        """Whether some label's sure predictions fall short of its target here, by more than chance."""
        for _, label, (own, taken, hits, size) in self._curves(targets):
            at = np.flatnonzero(own >= cuts.of([label]))[-1:]
            if (_wilson(hits[at] / taken[at], size[at], _Z_TO_REFUTE) < targets[label]).any():
                return True
        return False
