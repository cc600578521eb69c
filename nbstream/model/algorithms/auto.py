"""The default algorithm, which blends several kinds of evidence from words, pairs and grams."""

import math

import numpy as np

from nbstream.core.jit import Array, kernel
from nbstream.model.algorithms.base import Algorithm, Summary
from nbstream.model.blend import KINDS, MANY_LABELS, damping
from nbstream.text.features import Features, distinct_words_and_pairs
from nbstream.text.tokens import Tokens


@kernel
def _centre(weights: Array) -> None:
    """Adding a constant to all labels' weights changes no probability; small ones keep more digits."""
    mean = 0.0
    for weight in weights:
        mean += weight
    mean /= len(weights)
    for label in range(len(weights)):
        weights[label] -= mean


@kernel
def _log_lift(counts: Array, total: float, shares: Array, smoothing: float, out: Array) -> float:
    """Write log(p / share), where p is P(label | feature) smoothed toward the labels' shares.

    The values are centred on 0, like every kind of evidence. Gives the square root of the
    Kullback-Leibler divergence of p from the shares.
    """
    scale = 1 / (total + smoothing)
    unseen = math.log(smoothing * scale)
    divergence = 0.0
    for label in range(len(counts)):
        p = (counts[label] + smoothing * shares[label]) * scale
        out[label] = math.log(p / shares[label]) if counts[label] > 0 else unseen
        divergence += p * out[label]
    _centre(out)
    return math.sqrt(max(divergence, 0.0))


@kernel
def evidence(counts: Array, total: float, shares: Array, out: Array) -> None:
    """Write the kinds of evidence that `auto` blends, as KINDS x labels."""
    _log_lift(counts, total, shares, 0.3, out[0])
    strength = _log_lift(counts, total, shares, 3.0, out[1])
    firm_strength = _log_lift(counts, total, shares, 30.0, out[2])
    frequency = math.log(1 + total) / 4
    scale, firm_scale = 1 / (total + 3), 1 / (total + 30)
    for label in range(len(counts)):
        excess = counts[label] - total * shares[label]
        gain, firm_gain = excess * scale, excess * firm_scale  # p - share
        out[3, label] = gain
        out[4, label] = gain * strength
        out[5, label] = gain * strength * frequency
        out[6, label] = firm_gain
        out[7, label] = firm_gain * firm_strength**3


@kernel
def _weigh(
    counts: Array, views: Array, shares: Array, blend: Array, kinds: Array, out: Array
) -> None:
    """`blend` is views x KINDS x labels, and `kinds` is room for one feature's evidence."""
    for feature in range(len(counts)):
        own, weights, total = counts[feature], out[feature], 0.0
        for count in own:
            total += count
        evidence(own, total, shares, kinds)
        trust = blend[views[feature]]
        weights[:] = 0
        for kind in range(KINDS):
            for label in range(len(own)):
                weights[label] += trust[kind, label] * kinds[kind, label]


class Auto(Algorithm):
    """docs/method.md describes it. It can read words that it has never seen, by their grams.

    >>> from nbstream import Settings
    >>> from nbstream.model.offline import train
    >>> model = train(Settings(), ["I love it", "I hate it"], ["good", "bad"])
    >>> model.labels[model.probabilities(model.features(["lovely"])).argmax()]
    'good'
    """

    uses_grams = True
    uses_pairs = True
    is_fitted = True

    def update(self, summary: Summary) -> object:
        self.summary = summary
        terms = summary.blend.own_terms(summary.labels)
        self._trust = summary.blend.weights_by_label(terms)
        self._biases = np.array([[term.bias, term.length] for term in terms]).reshape(-1, 2).T
        return summary.labels, self._trust.tobytes(), summary.shares.tobytes()

    def features(self, tokens: Tokens) -> Features:
        return distinct_words_and_pairs(tokens)

    @property
    def precision(self) -> type[np.floating]:
        """A long text's sums are damped, so single precision will do. Many labels add twice as fast in it."""
        return np.float32 if len(self.summary.labels) >= MANY_LABELS else np.float64

    def weigh(self, counts: Array, views: Array, out: Array) -> None:
        kinds = np.empty((KINDS, counts.shape[1]))
        _weigh(counts, views, self.summary.shares, self._trust, kinds, out)

    def evidence(self, sums: Array, known: Array, words: Array) -> Array:
        return np.asarray(damping(words).astype(sums.dtype)[:, None] * sums)

    def bias(self, known: Array, words: Array) -> Array:
        (constant, per_length), blend = self._biases, self.summary.blend
        log_priors = np.log(self.summary.priors)
        terms = np.column_stack([np.ones(len(words)), np.log1p(words) - blend.mean_length])
        factors = np.array([constant + blend.prior * log_priors, per_length])
        bias = terms.astype(known.dtype) @ factors.astype(known.dtype)
        bias[known == 0] = log_priors
        return np.asarray(bias)
