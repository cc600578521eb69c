"""A model in memory: counts, label totals and blend in; probabilities and explanations out."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, cast

import numpy as np

from nbstream.core.jit import Array
from nbstream.core.settings import Settings
from nbstream.model import clues
from nbstream.model.algorithms import algorithm_for
from nbstream.model.algorithms.base import Summary
from nbstream.model.blend import DEFAULT_BLEND, Blend
from nbstream.model.clues import Tags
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
        self.counts = Counts(self.tokeniser.seed, with_grams=self.algorithm.uses_grams)
        self.scorer = Scorer(self.counts, self.algorithm)
        self._weighed_with: object = None
        self.update({})

    def update(self, totals: Mapping[str, Totals], blend: Blend | None = None) -> None:
        """Take in the labels' totals and the blend that go with the counts as they now stand."""
        self.labels = sorted(label for label in totals if totals[label].texts > 0)
        #: The labels that can be predicted. A multi-label model also counts under `EVERY`, which sorts first.
        self.classes = self.labels[self.settings.multi_label :]
        self.texts = {label: totals[label].texts for label in self.labels}
        self.words = {label: totals[label].words for label in self.labels}
        texts, words = (
            np.array(list(own.values()), np.float64) for own in (self.texts, self.words)
        )
        self.priors, self.shares = self.algorithm.shares(texts, words)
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

    def probabilities(self, features: Features, tags: Sequence[Tags] = ()) -> Array:
        """Texts x `classes`. The model must have a label."""
        return self.algorithm.probabilities(self._scores(features, tags)[0])

    def clue_signals(self, tags: Sequence[Tags], own: Array | None = None) -> Array:
        """Texts x labels x signals. `own` is texts x labels, and says how much of each count to leave out."""
        names, places = clues.distinct_names(self.settings.clues, tags)
        counts = self.counts.lookup(names, self.labels)[places]
        return self.algorithm.clue_signals(
            counts if own is None else np.maximum(0, counts - own[:, None])
        )

    def explain(self, features: Features, tags: Sequence[Tags] = ()) -> list[dict[str, Any]]:
        """Split the log odds of each text's likeliest label among its features and clues.

        The odds are against the runner-up or, with several labels a text, against the label's absence.
        """
        scores, bias = self._scores(features, tags)
        if self.settings.multi_label:
            best = 1 + scores[:, 1:].argmax(axis=1)
            second = np.zeros(len(scores), np.int64)
            scores[:, 0] = bias[:, 0] = 0
        else:
            best, second = np.argsort(-scores, axis=1, kind="stable").T[:2]
        pushes = self._pushes(features, best, second).tolist()
        spelled = listed(spell(features, np.arange(len(pushes))))
        by_text: list[dict[str, float]] = [{} for _ in best]
        for text, name, push in zip(features.owners.tolist(), spelled, pushes, strict=True):
            if push:
                by_text[text][name] = by_text[text].get(name, 0.0) + push
        by_clue, explanations = self._clue_scores(tags), []
        for text, (winner, rival) in enumerate(zip(best.tolist(), second.tolist(), strict=True)):
            found = [{"feature": name, "weight": weight} for name, weight in by_text[text].items()]
            if by_clue is not None:
                found += self._clue_features(
                    tags[text], by_clue[text, winner] - by_clue[text, rival]
                )
            explanations.append(
                {
                    "label": self.labels[winner],
                    "against": None if self.settings.multi_label else self.labels[rival],
                    "score": scores.item(text, winner) - scores.item(text, rival),
                    "bias": bias.item(text, winner) - bias.item(text, rival),
                    "features": sorted(found, key=lambda each: -abs(cast(float, each["weight"]))),
                }
            )
        return explanations

    def _clue_features(self, tags: Tags, pushes: Array) -> list[dict[str, Any]]:
        return [
            {"feature": f"{clue}={(tags or {})[clue]}", "weight": push, "clue": True}
            for clue, push in zip(self.settings.clues, pushes.tolist(), strict=True)
            if push
        ]

    def _clue_scores(self, tags: Sequence[Tags]) -> Array | None:
        """Texts x labels x clues."""
        if not (self.settings.clues and any(tags)):
            return None
        signals = self.clue_signals(tags)
        weighed = signals * self.algorithm.clue_trust(signals.shape[2])
        return np.asarray(
            weighed.reshape(*signals.shape[:2], -1, clues.SIGNALS_PER_CLUE).sum(axis=3)
        )

    def _scores(self, features: Features, tags: Sequence[Tags]) -> tuple[Array, Array]:
        """Texts x labels, and the part of them that is bias."""
        sums, known = self.scorer.sums(features)
        bias = self.algorithm.bias(known, features.words)
        scores = self.algorithm.evidence(sums, known, features.words)
        if (by_clue := self._clue_scores(tags)) is not None:
            scores += by_clue.sum(axis=2)
        return np.add(scores, bias, out=scores), bias

    def _pushes(self, features: Features, best: Array, second: Array) -> Array:
        """What each feature adds to its text's `best` over its `second`, weighed as a text of its own."""
        owners, words_end = features.owners, features.bounds[WORD, -1]
        pushes = np.empty(len(owners))
        step = _CELLS_AT_ONCE // len(self.labels)
        for first in range(0, len(owners), step):
            part = slice(first, first + step)
            rows, texts = np.arange(len(owners[part])), owners[part]
            each = first + np.arange(len(rows) + 1)
            bounds = np.array([np.minimum(each, words_end), np.maximum(each, words_end)])
            sums, known = self.scorer.sums(features._replace(bounds=bounds))
            weights = self.algorithm.evidence(sums, known, features.words[texts])
            pushes[part] = weights[rows, best[texts]] - weights[rows, second[texts]]
        return pushes
