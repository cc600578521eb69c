"""Complement Naive Bayes, which suits labels of very different sizes."""

import numpy as np

from nbstream.core.jit import Array
from nbstream.model.algorithms.base import Algorithm


class Complement(Algorithm):
    """A word speaks for a label as far as it is rare under all the others. The priors play no part.

    >>> from nbstream import Settings
    >>> from nbstream.model.offline import train
    >>> model = train(Settings(algorithm="complement"), ["aa aa b", "c"], ["x", "y"])
    >>> model.probabilities(model.features(["c"])).round(3).tolist()
    [[0.25, 0.75]]
    """

    def weigh(self, counts: Array, views: Array, out: Array) -> None:
        logs = np.log(counts.sum(axis=1, keepdims=True) - counts + self.alpha)
        out[:] = logs.mean(axis=1, keepdims=True) - logs

    def evidence(self, sums: Array, known: Array, words: Array) -> Array:
        others = self.summary.words.sum() - self.summary.words
        return np.asarray(
            sums + np.outer(known, np.log(others + self.alpha * max(1, self.summary.vocabulary)))
        )

    def bias(self, known: Array, words: Array) -> Array:
        return np.zeros((len(words), len(self.summary.labels)))
