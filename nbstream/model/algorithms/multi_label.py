"""`auto` for several labels a text: a decision of yes or no for each label, all in one pass."""

import math

import numpy as np

from nbstream.core.jit import Array, kernel
from nbstream.model import clues
from nbstream.model.algorithms.auto import Auto
from nbstream.model.algorithms.base import Summary
from nbstream.model.blend import KINDS, NO, YES, rounded
from nbstream.text.hashing import VIEWS


@kernel
def _lift(count: float, total: float, share: float, smoothing: float) -> tuple[float, float]:
    """As `auto`'s log lift for two labels: that of yes less that of no, and the root of the divergence."""
    p = (count + smoothing * share) / (total + smoothing)
    yes, no = math.log(p / share), math.log((1 - p) / (1 - share))
    return yes - no, math.sqrt(max(p * yes + (1 - p) * no, 0.0))


@kernel
def evidence(counts: Array, shares: Array, out: Array) -> None:
    """Write each kind of evidence for yes against no, as KINDS x labels.

    The first label is that of all texts.
    """
    total = counts[0]
    frequency = math.log(1 + total) / 4
    out[:, 0] = 0
    for label in range(1, len(counts)):
        count, share = min(counts[label], total), shares[label]
        out[0, label] = _lift(count, total, share, 0.3)[0]
        out[1, label], strength = _lift(count, total, share, 3.0)
        out[2, label], firm_strength = _lift(count, total, share, 30.0)
        excess = 2 * (count - total * share)
        gain, firm_gain = excess / (total + 3), excess / (total + 30)
        out[3, label] = gain
        out[4, label] = gain * strength
        out[5, label] = gain * strength * frequency
        out[6, label] = firm_gain
        out[7, label] = firm_gain * firm_strength**3


@kernel
def _weigh(
    counts: Array, views: Array, shares: Array, blend: Array, kinds: Array, out: Array
) -> None:
    for feature in range(len(counts)):
        evidence(counts[feature], shares, kinds)
        weights, trust = out[feature], blend[views[feature]]
        weights[:] = 0
        for kind in range(KINDS):
            for label in range(len(weights)):
                weights[label] += trust[kind, label] * kinds[kind, label]


class MultiLabel(Auto):
    """Each text is counted under its labels and under `EVERY`, so a label's counts for no are the difference.

    Every array by label has `EVERY` first. A score is the log odds of yes.

    >>> from nbstream import Settings
    >>> from nbstream.model.offline import train
    >>> model = train(Settings(multi_label=True), ["late", "dented", "fine"], ["\\tslow", "\\tbroken", "\\t"])
    >>> model.classes[model.probabilities(model.features(["late"])).argmax()]
    'slow'
    """

    def shares(self, texts: Array, words: Array) -> tuple[Array, Array]:
        priors, shares = ((own + 1) / (own[:1] + 2) for own in (texts, words))
        odds = rounded(shares / (1 - shares))
        return priors, odds / (1 + odds)

    def update(self, summary: Summary) -> object:
        self.summary = summary
        parts = [summary.blend.part(label) for label in summary.labels]
        self._trust = (
            np.array([part.weights for part in parts]).T.reshape(VIEWS, KINDS, len(parts)).copy()
        )
        self._clue_trust = [part.clues for part in parts]
        self._log_odds = np.log(summary.priors / (1 - summary.priors))
        self._biases = np.zeros((2, len(parts)))
        for column, part in enumerate(parts):
            no, yes = part.own_terms([NO, YES])
            per_length = yes.length - no.length
            constant = (
                yes.bias
                - no.bias
                + part.prior * self._log_odds[column]
                - per_length * part.mean_length
            )
            self._biases[:, column] = constant, per_length
        return summary.labels, self._trust.tobytes(), summary.shares.tobytes()

    def weigh(self, counts: Array, views: Array, out: Array) -> None:
        _weigh(
            counts, views, self.summary.shares, self._trust, np.empty((KINDS, counts.shape[1])), out
        )

    def bias(self, known: Array, words: Array) -> Array:
        bias = (self._biases[0] + np.log1p(words)[:, None] * self._biases[1]).astype(known.dtype)
        bias[known == 0] = self._log_odds
        return np.asarray(bias)

    def clue_signals(self, counts: Array) -> Array:
        totals, priors = counts[:, :, :1], self.summary.priors
        counts = np.minimum(counts, totals)
        return np.asarray(
            clues.lifts(counts, totals, priors) - clues.lifts(totals - counts, totals, 1 - priors)
        )

    def clue_trust(self, signals: int) -> Array:
        return np.array([own or [0.0] * signals for own in self._clue_trust])

    def probabilities(self, scores: Array) -> Array:
        return np.asarray(0.5 + 0.5 * np.tanh(scores[:, 1:] / 2))
