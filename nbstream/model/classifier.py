"""A model in memory: counts, label totals and blend in; probabilities and explanations out."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from nbstream.jit import Array
from nbstream.model import algorithms
from nbstream.model.blend import DEFAULT_BLEND, Blend, LabelBlend, damping, shares_of, softmax
from nbstream.model.counts import Counts
from nbstream.model.scoring import Rule, Scorer
from nbstream.schema import Settings
from nbstream.text.features import Features, extract
from nbstream.text.hashing import WORD
from nbstream.text.names import listed, spell
from nbstream.text.tokens import Tokeniser

_CELLS_AT_ONCE = 1 << 20


class Totals(Protocol):
    @property
    def texts(self) -> int: ...
    @property
    def words(self) -> int: ...


class Classifier:
    """Change `counts`, call `update`, then classify. Not safe to share between threads."""

    def __init__(self, settings: Settings, tokeniser: Tokeniser | None = None) -> None:
        self.settings = settings
        self.tokeniser = tokeniser or Tokeniser(settings)
        self.counts = Counts(with_grams=settings.algorithm == "auto")
        self._scorer = Scorer(self.counts)
        self._weighed_with: object = None
        self.update({})

    def update(self, totals: Mapping[str, Totals], blend: Blend | None = None) -> None:
        """Take in the labels' totals and the blend that go with the counts as they now stand."""
        self.labels = sorted(label for label in totals if totals[label].texts > 0)
        self.texts = {label: totals[label].texts for label in self.labels}
        self.words = {label: totals[label].words for label in self.labels}
        self._blend = blend or DEFAULT_BLEND
        self._terms: list[LabelBlend] = self._blend.own_terms(self.labels)
        self.shares = shares_of(self.words)
        auto = self.settings.algorithm == "auto"
        weighed_with = (
            self.labels,
            auto and (self._blend.weights, self._terms, self.shares.tolist()),
        )
        if weighed_with != self._weighed_with:
            self._weighed_with = weighed_with
            rule = Rule(
                algorithm=algorithms.NUMBERS[self.settings.algorithm],
                alpha=float(self.settings.alpha),
                shares=self.shares,
                blend=self._blend.weights_by_label(self._terms),
            )
            self._scorer.set_rule(self.labels, rule)
        self._scorer.counts_changed()
        texts = np.array(list(self.texts.values()), np.float64)
        self.priors = texts / texts.sum()
        self._biases = np.array([[term.bias, term.length] for term in self._terms]).reshape(-1, 2).T

    def features(self, texts: Sequence[str]) -> Features:
        return extract(self.tokeniser(texts), self.settings.algorithm)

    def probabilities(self, features: Features) -> Array:
        """Texts x `labels`. The model must have a label."""
        return softmax(self._scores(features)[0])

    def explain(self, features: Features) -> list[dict[str, Any]]:
        """Split the log odds of each text's label against the runner-up among its features."""
        scores, bias = self._scores(features)
        best, second = np.argsort(-scores, axis=1, kind="stable").T[:2]
        pushes = self._pushes(features, best, second).tolist()
        spelled = listed(spell(features, np.arange(len(pushes))))
        by_text: list[dict[str, float]] = [{} for _ in best]
        for text, name, push in zip(features.owners.tolist(), spelled, pushes, strict=True):
            if push:
                by_text[text][name] = by_text[text].get(name, 0.0) + push
        explanations = []
        for text, (winner, rival) in enumerate(zip(best.tolist(), second.tolist(), strict=True)):
            ranked = sorted(by_text[text].items(), key=lambda item: -abs(item[1]))
            explanations.append(
                {
                    "against": self.labels[rival],
                    "score": scores.item(text, winner) - scores.item(text, rival),
                    "bias": bias.item(text, winner) - bias.item(text, rival),
                    "features": [{"feature": name, "weight": weight} for name, weight in ranked],
                }
            )
        return explanations

    def _scores(self, features: Features) -> tuple[Array, Array]:
        """Texts x labels, and the part of them that is bias."""
        weights, known = self._weights(features)
        bias = self._bias(features.words, known)
        scores = self._scale(features.words).astype(weights.dtype)[:, None] * weights
        return np.add(scores, bias, out=scores), bias

    def _pushes(self, features: Features, best: Array, second: Array) -> Array:
        """What each feature adds to its text's `best` over its `second`, weighed as a text of its own."""
        owners, words_end = features.owners, features.bounds[WORD, -1]
        pushes, step = self._scale(features.words)[owners], _CELLS_AT_ONCE // len(self.labels)
        for first in range(0, len(owners), step):
            part = slice(first, first + step)
            rows, texts = np.arange(len(owners[part])), owners[part]
            each = first + np.arange(len(rows) + 1)
            bounds = np.array([np.minimum(each, words_end), np.maximum(each, words_end)])
            weights, _ = self._weights(features._replace(bounds=bounds))
            pushes[part] *= weights[rows, best[texts]] - weights[rows, second[texts]]
        return pushes

    def _weights(self, features: Features) -> tuple[Array, Array]:
        """Each text's summed weights per label, and how many of its features are known."""
        weights, known = self._scorer.sums(features)
        if self.settings.algorithm == "auto" or not self.counts.vocabulary:
            return weights, known
        words = np.array(list(self.words.values()), np.float64)
        smoothing = self.settings.alpha * self.counts.vocabulary
        if self.settings.algorithm == "multinomial":
            return weights - np.outer(known, np.log(words + smoothing)), known
        return weights + np.outer(known, np.log(words.sum() - words + smoothing)), known

    def _scale(self, words: Array) -> Array:
        return damping(words) if self.settings.algorithm == "auto" else np.ones(len(words))

    def _bias(self, words: Array, known: Array) -> Array:
        """Each text's score per label before its features speak."""
        log_priors = np.log(self.priors)
        if self.settings.algorithm != "auto":
            return np.tile(log_priors * (self.settings.algorithm == "multinomial"), (len(words), 1))
        constant, per_length = self._biases
        terms = np.column_stack([np.ones(len(words)), np.log1p(words) - self._blend.mean_length])
        factors = np.array([constant + self._blend.prior * log_priors, per_length])
        bias = terms.astype(known.dtype) @ factors.astype(known.dtype)
        bias[known == 0] = log_priors
        return np.asarray(bias)
