"""A model in memory: counts, label totals and blend in; probabilities and explanations out."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from nbstream.core.jit import Array
from nbstream.core.settings import Settings
from nbstream.model.algorithms import algorithm_for
from nbstream.model.algorithms.base import Summary
from nbstream.model.blend import DEFAULT_BLEND, Blend, shares_of, softmax
from nbstream.model.counts import Counts
from nbstream.model.scoring import Scorer
from nbstream.text.features import Features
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
        self.algorithm = algorithm_for(settings)
        self.counts = Counts(with_grams=self.algorithm.uses_grams)
        self.scorer = Scorer(self.counts, self.algorithm)
        self._weighed_with: object = None
        self.update({})

    def update(self, totals: Mapping[str, Totals], blend: Blend | None = None) -> None:
        """Take in the labels' totals and the blend that go with the counts as they now stand."""
        self.labels = sorted(label for label in totals if totals[label].texts > 0)
        self.texts = {label: totals[label].texts for label in self.labels}
        self.words = {label: totals[label].words for label in self.labels}
        texts, words = (
            np.array(list(own.values()), np.float64) for own in (self.texts, self.words)
        )
        self.priors, self.shares = texts / texts.sum(), shares_of(words)
        summary = Summary(
            self.labels,
            self.priors,
            words,
            self.shares,
            self.counts.vocabulary,
            blend or DEFAULT_BLEND,
        )
        if (weighed_with := self.algorithm.update(summary)) != self._weighed_with:
            self._weighed_with = weighed_with
            self.scorer.weights_changed(self.labels)
        self.scorer.counts_changed()

    def features(self, texts: Sequence[str]) -> Features:
        return self.algorithm.features(self.tokeniser(texts))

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
        sums, known = self.scorer.sums(features)
        bias = self.algorithm.bias(known, features.words)
        scores = self.algorithm.evidence(sums, known, features.words)
        return np.add(scores, bias, out=scores), bias

    def _pushes(self, features: Features, best: Array, second: Array) -> Array:
        """What each feature adds to its text's `best` over its `second`, weighed as a text of its own."""
        owners, words_end = features.owners, features.bounds[WORD, -1]
        pushes, step = np.empty(len(owners)), _CELLS_AT_ONCE // len(self.labels)
        for first in range(0, len(owners), step):
            part = slice(first, first + step)
            rows, texts = np.arange(len(owners[part])), owners[part]
            each = first + np.arange(len(rows) + 1)
            bounds = np.array([np.minimum(each, words_end), np.maximum(each, words_end)])
            sums, known = self.scorer.sums(features._replace(bounds=bounds))
            weights = self.algorithm.evidence(sums, known, features.words[texts])
            pushes[part] = weights[rows, best[texts]] - weights[rows, second[texts]]
        return pushes
