"""What every algorithm does: choose a text's features, weigh each, and make scores of the sums."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from nbstream.core.jit import Array
from nbstream.core.settings import Settings
from nbstream.model import clues
from nbstream.model.blend import Blend, rounded, softmax
from nbstream.text.features import Features, every_word
from nbstream.text.tokens import Tokens


class Summary(NamedTuple):
    """All that an algorithm knows of a model besides the counts. The arrays go by `labels`."""

    labels: list[str]
    priors: Array
    words: Array
    shares: Array
    vocabulary: int
    blend: Blend


class Algorithm(ABC):
    """A text's score for a label is its `bias` plus its `evidence`, which sums its features' weights."""

    #: Whether each word's character grams are weighed with it.
    uses_grams: ClassVar[bool] = False
    #: Whether it counts pairs of neighbouring words.
    uses_pairs: ClassVar[bool] = False
    #: Whether it has a blend, which must be fitted.
    is_fitted: ClassVar[bool] = False

    summary: Summary

    def __init__(self, settings: Settings) -> None:
        self.alpha = float(settings.alpha)

    def update(self, summary: Summary) -> object:
        """Give a value that stays equal for as long as equal counts get equal weights."""
        self.summary = summary
        return summary.labels

    def features(self, tokens: Tokens) -> Features:
        return every_word(tokens)

    @property
    def precision(self) -> type[np.floating]:
        """The type in which a text's weights are summed."""
        return np.float64

    @abstractmethod
    def weigh(self, counts: Array, views: Array, out: Array) -> None:
        """Write the weights of some features, given as features x labels, to `out`."""

    @abstractmethod
    def evidence(self, sums: Array, known: Array, words: Array) -> Array:
        """Texts x labels, from each text's summed weights and its numbers of known features and words."""

    @abstractmethod
    def bias(self, known: Array, words: Array) -> Array:
        """Each text's score per label before its features speak."""

    def shares(self, texts: Array, words: Array) -> tuple[Array, Array]:
        """Each label's share of the texts and, rounded, of the words."""
        shares = rounded((words + 1) / (words + 1).sum())
        return texts / texts.sum(), shares / shares.sum()

    def probabilities(self, scores: Array) -> Array:
        return softmax(scores)

    def clue_signals(self, counts: Array) -> Array:
        """Texts x labels x signals, from the counts of their clues as texts x features x labels."""
        return clues.lifts(counts, counts.sum(axis=2, keepdims=True), self.summary.priors)

    def clue_trust(self, signals: int) -> Array:
        """The weights of those signals, as labels x signals. They are zero until a fit has found them."""
        return np.tile(self.summary.blend.clues or np.zeros(signals), (len(self.summary.labels), 1))
