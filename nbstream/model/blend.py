"""The blend: how much `auto` trusts each kind of evidence, and each label's bias."""

from collections.abc import Mapping, Sequence
from functools import reduce
from importlib.resources import files

import msgspec
import numpy as np

from nbstream.jit import Array
from nbstream.model.algorithms import KINDS
from nbstream.text.hashing import VIEWS

MANY_LABELS = 10
_SHARE_TOLERANCE = 1.5


class LabelBlend(msgspec.Struct, frozen=True):
    """A label's own terms. `share` is its share of all words when the blend was fitted."""

    share: float
    bias: float
    length: float
    weights: list[float]


class Blend(msgspec.Struct, frozen=True):
    """`weights` is VIEWS x KINDS, flattened; `prior` weighs the log of a label's share of texts."""

    weights: list[float]
    prior: float
    mean_length: float = 0.0
    labels: dict[str, LabelBlend] = {}

    def own_terms(self, labels: Sequence[str], shares: Array) -> list[LabelBlend]:
        """The labels' fitted terms while they still describe the model, otherwise neutral ones.

        Frozen shares make a feature's weights depend on its own counts alone, so they can be cached.
        """
        if set(labels) == self.labels.keys():
            terms = [self.labels[label] for label in labels]
            moved = np.abs(np.log(shares / [term.share for term in terms]))
            if moved.max(initial=0) < np.log(_SHARE_TOLERANCE):
                return terms
        return [LabelBlend(share, 0.0, 0.0, []) for share in shares.tolist()]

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


def damping(words: Array) -> Array:
    """What a text's evidence is multiplied by: its words overlap in what they say."""
    return np.asarray(1 / np.sqrt(1.0 + words))


def shares_of(amounts: Mapping[str, int]) -> Array:
    smoothed = np.fromiter(amounts.values(), np.float64, len(amounts)) + 1
    return np.asarray(smoothed / smoothed.sum())


def softmax(scores: Array) -> Array:
    if scores.shape[1] < MANY_LABELS:  # NumPy reduces a short row slowly
        odds = scores - reduce(np.maximum, scores.T)[:, None]
    else:  # here the exponentials take the time, and single precision is all that is sent
        odds = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32, copy=False)
    np.exp(odds, out=odds)
    odds /= (odds @ np.ones(odds.shape[1], odds.dtype))[:, None]
    return np.asarray(odds)
