"""The textbook Naive Bayes for word counts."""

import numpy as np

from nbstream.core.jit import Array
from nbstream.model.algorithms.base import Algorithm


class Multinomial(Algorithm):
    """A label's score is the log of its prior times the smoothed probability of each word under it.

    >>> from nbstream import Settings
    >>> from nbstream.model.offline import train
    >>> model = train(Settings(algorithm="multinomial"), ["aa aa b", "c"], ["x", "y"])
    >>> model.probabilities(model.features(["aa"])).round(3).tolist()
    [[0.667, 0.333]]
    """

    def weigh(self, counts: Array, views: Array, out: Array) -> None:
        """A weight is the numerator of P(word | label), centred so that it keeps more digits."""
        logs = np.log(counts + self.alpha)
        out[:] = logs - logs.mean(axis=1, keepdims=True)

    def evidence(self, sums: Array, known: Array, words: Array) -> Array:
        denominators = self.summary.words + self.alpha * max(1, self.summary.vocabulary)
        return np.asarray(sums - np.outer(known, np.log(denominators)))

    def bias(self, known: Array, words: Array) -> Array:
        return np.tile(np.log(self.summary.priors), (len(words), 1))
