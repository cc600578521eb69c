"""The blend: how much `auto` trusts each kind of evidence, and each label's bias."""

import math
from collections.abc import Sequence
from functools import reduce
from importlib.resources import files

import msgspec
import numpy as np

from nbstream.core.jit import Array
from nbstream.text.hashing import VIEWS

KINDS = 8  # of evidence
NO, YES = "no", "yes"
MANY_LABELS = 10
_SHARE_TOLERANCE = 1.5
_SHARE_STEP = 0.004
_LEAST_CHANCE = 0.001  # This bounds how surprising one mistaken label can be.


class LabelBlend(msgspec.Struct, frozen=True):
    """A label's own terms. `share` is its share of all words when the blend was fitted."""

    share: float
    bias: float
    length: float
    weights: list[float]


_NEUTRAL = LabelBlend(0.0, 0.0, 0.0, [])


class Blend(msgspec.Struct, frozen=True):
    """`weights` is VIEWS x KINDS, flattened; `prior` weighs the log of a label's share of texts.

    `clues` weighs the signals from tags. A multi-label model has a blend in `parts` for each label, whose
    two labels are `NO` and `YES`.
    """

    weights: list[float]
    prior: float
    mean_length: float = 0.0
    labels: dict[str, LabelBlend] = {}
    clues: list[float] = []
    parts: "dict[str, Blend]" = {}

    def part(self, label: str) -> "Blend":
        return self.parts.get(label, DEFAULT_BLEND)

    def describes(self, labels: Sequence[str], shares: Array) -> bool:
        """Whether it was fitted for these labels, when they had about these shares of all words."""
        if set(labels) != self.labels.keys():
            return False
        moved = np.abs(np.log(shares / [self.labels[label].share for label in labels]))
        return bool(moved.max(initial=0) < np.log(_SHARE_TOLERANCE))

    def own_terms(self, labels: Sequence[str]) -> list[LabelBlend]:
        """Each label's fitted terms, or neutral ones for a label that has come since the fit."""
        return [self.labels.get(label, _NEUTRAL) for label in labels]

    def weights_by_label(self, terms: Sequence[LabelBlend]) -> Array:
        """VIEWS x KINDS x labels."""
        weights = np.repeat(np.array(self.weights)[:, None], len(terms), axis=1)
        for column, term in enumerate(terms):
            if term.weights:
                weights[:, column] += term.weights
        return weights.reshape(VIEWS, KINDS, len(terms))


#: Used until a model has enough texts for a fit, and the centre that every fit is shrunk toward.
DEFAULT_BLEND = msgspec.json.decode(
    files("nbstream").joinpath("data/default_blend.json").read_bytes(), type=Blend
)


class Surprise(msgspec.Struct, frozen=True):
    """How far the log loss on some texts was from what the model's own confidence led it to expect."""

    excess: float = 0.0
    variance: float = 0.0

    @classmethod
    def of(cls, probabilities: Array, labels: Sequence[int]) -> "Surprise":
        """`labels` holds each text's true column, or -1 for a label that the model did not have."""
        known = np.flatnonzero(np.array(labels, np.int64) >= 0)
        chances = probabilities[known].astype(np.float64)
        losses = -np.log(chances + _LEAST_CHANCE)
        expected = (chances * losses).sum(axis=1)
        found = losses[np.arange(len(known)), np.array(labels, np.int64)[known]]
        variance = (chances * losses**2).sum() - expected @ expected
        return cls(float(found.sum() - expected.sum()), float(variance))

    def __add__(self, other: "Surprise") -> "Surprise":
        return Surprise(self.excess + other.excess, self.variance + other.variance)

    @property
    def deviations(self) -> float:
        """The excess in standard deviations, whichever its sign."""
        return abs(self.excess) / math.sqrt(1 + self.variance)


def damping(words: Array) -> Array:
    """What a text's evidence is multiplied by: its words overlap in what they say."""
    return np.asarray(1 / np.sqrt(1.0 + words))


def rounded(shares: Array) -> Array:
    """Round to steps of 0.4%. Between two steps of the labels' shares, a feature's weights can be cached."""
    return np.asarray(np.exp(np.round(np.log(shares) / _SHARE_STEP) * _SHARE_STEP))


def softmax(scores: Array) -> Array:
    if scores.shape[1] < MANY_LABELS:  # NumPy reduces a short row slowly
        odds = scores - reduce(np.maximum, scores.T)[:, None]
    else:  # here the exponentials take the time, and single precision is all that is sent
        odds = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32, copy=False)
    np.exp(odds, out=odds)
    odds /= (odds @ np.ones(odds.shape[1], odds.dtype))[:, None]
    return np.asarray(odds)
