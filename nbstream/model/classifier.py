"""A model in memory: counts, label totals and blend in; probabilities and explanations out."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from nbstream.jit import Array
from nbstream.model import algorithms
from nbstream.model.blend import DEFAULT_BLEND, Blend, LabelBlend, damping, shares_of, softmax
from nbstream.model.counts import Counts
from nbstream.model.scoring import Weigher, add_weights, cache_for, scratch_for
from nbstream.schema import Settings
from nbstream.text.features import Features, extract, names
from nbstream.text.tokens import Tokeniser

_CELLS_AT_ONCE = 1 << 20


class Totals(Protocol):
    @property
    def texts(self) -> int: ...
    @property
    def words(self) -> int: ...


def _new_salt() -> int:
    return secrets.randbits(60) << 3  # leaves the bits that keep a tag from being 0


class Classifier:
    """Change `counts`, call `update`, then classify. Not safe to share between threads."""

    def __init__(self, settings: Settings, tokeniser: Tokeniser | None = None) -> None:
        self.settings = settings
        self.tokeniser = tokeniser or Tokeniser(settings)
        self.counts = Counts(with_grams=settings.algorithm == "auto")
        self._cached_labels = -1
        self._last_row = np.zeros(1, np.int64)
        self._weighed_with: object = None
        self._salt = 0
        self.update({})

    def update(self, totals: Mapping[str, Totals], blend: Blend | None = None) -> None:
        """Take in the labels' totals and the blend that go with the counts as they now stand."""
        self.labels = sorted(label for label in totals if totals[label].texts > 0)
        self.texts = {label: totals[label].texts for label in self.labels}
        self.words = {label: totals[label].words for label in self.labels}
        self._blend = blend or DEFAULT_BLEND
        self._terms: list[LabelBlend] = self._blend.own_terms(self.labels, shares_of(self.words))
        auto = self.settings.algorithm == "auto"
        weighed_with = (self.labels, auto and (self._blend.weights, self._terms))
        if weighed_with != self._weighed_with:
            self._weighed_with, self._salt = weighed_with, _new_salt()
        if self._cached_labels != len(self.labels):
            self._cached_labels, self._cache = len(self.labels), cache_for(len(self.labels))
        self._weigher = Weigher(
            algorithm=algorithms.NUMBERS[self.settings.algorithm],
            alpha=float(self.settings.alpha),
            columns=self.counts.columns(self.labels),
            shares=np.array([term.share for term in self._terms], np.float64),
            blend=self._blend.weights_by_label(self._terms),
            cache=self._cache,
            tags=self._cache.view(np.int64)[:, -1],
            last_row=self._last_row,
            salt=self._salt,
            word_salt=_new_salt(),
            scratch=scratch_for(len(self.labels)),
        )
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
        spelled, bounds = names(features, np.arange(len(pushes))), features.bounds.tolist()
        explanations = []
        for text, (winner, rival) in enumerate(zip(best.tolist(), second.tolist(), strict=True)):
            by_name: dict[str, float] = {}
            for feature in range(bounds[text], bounds[text + 1]):
                if pushes[feature]:
                    by_name[spelled[feature]] = by_name.get(spelled[feature], 0.0) + pushes[feature]
            ranked = sorted(by_name.items(), key=lambda item: -abs(item[1]))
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
        return bias + self._scale(features.words)[:, None] * weights, bias

    def _pushes(self, features: Features, best: Array, second: Array) -> Array:
        """What each feature adds to its text's `best` over its `second`, weighed as a text of its own."""
        owners = np.repeat(np.arange(len(best)), np.diff(features.bounds))
        is_word = np.arange(len(owners)) < (features.bounds[:-1] + features.words)[owners]
        pushes, step = self._scale(features.words)[owners], _CELLS_AT_ONCE // len(self.labels)
        for first in range(0, len(owners), step):
            part = slice(first, first + step)
            rows, texts = np.arange(len(owners[part])), owners[part]
            bounds = first + np.arange(len(rows) + 1)
            weights, _ = self._weights(
                features._replace(bounds=bounds, words=is_word[part].astype(np.int64))
            )
            pushes[part] *= weights[rows, best[texts]] - weights[rows, second[texts]]
        return pushes

    def _weights(self, features: Features) -> tuple[Array, Array]:
        """Each text's summed weights per label, and how many of its features are known."""
        sums = np.zeros((len(features.bounds) - 1, len(self.labels) + 1))
        add_weights(self.counts.table, self._weigher, features, sums)
        weights, known = sums[:, :-1], sums[:, -1]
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
        bias = terms @ np.array([constant + self._blend.prior * log_priors, per_length])
        bias[known == 0] = log_priors
        return np.asarray(bias)
