"""Train a classifier in memory, with the tokeniser, counts and fit that the workers use."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nbstream.core.settings import Settings
from nbstream.model.blend import Blend
from nbstream.model.classifier import Classifier
from nbstream.model.clues import Tags
from nbstream.model.fitting import fit_steady
from nbstream.model.held_out import HeldOut, Sample, hold_out, sample_size
from nbstream.model.tally import LabelTally, Tally
from nbstream.text.tokens import Tokeniser


class Trainer:
    """Counts every text that it is given; no holdout is kept back. The labels are keys."""

    def __init__(self, settings: Settings, tokeniser: Tokeniser | None = None) -> None:
        self.classifier = Classifier(
            settings.model_copy(update={"strict_holdout": False}), tokeniser
        )
        self.texts, self.labels, self.tags = list[str](), list[str](), list[Tags]()
        self.blend: Blend | None = None
        self._totals: dict[str, LabelTally] = {}
        self._prints, self._copies = list[int](), Counter[int]()

    def count(self, texts: Sequence[str], labels: Sequence[str], tags: Sequence[Tags] = ()) -> None:
        classifier = self.classifier
        counted = Tally(classifier.settings, classifier.tokeniser(texts), labels, tags=tags)
        classifier.counts.store(classifier.counts.after(counted.changes()))
        for label, more in counted.labels.items():
            self._totals[label] = LabelTally(*np.add(self._totals.get(label, 0), more).tolist())
        self.texts += texts
        self.labels += labels
        self.tags += tags or [None] * len(texts)
        self._prints += counted.fingerprints.tolist()
        self._copies.update(counted.fingerprints.tolist())
        classifier.update(self._totals, self.blend)

    def held_out(self, seed: int = 0) -> HeldOut:
        chosen = (
            np.random.default_rng(seed)
            .permutation(len(self.texts))[: sample_size(self.classifier)]
            .tolist()
        )
        copies = [self._copies[self._prints[i]] for i in chosen]
        texts = [self.texts[i] for i in chosen]
        labels = [self.labels[i] for i in chosen]
        return hold_out(
            self.classifier, Sample(texts, labels, copies, [self.tags[i] for i in chosen])
        )

    def fit(self, seed: int = 0) -> None:
        if self.classifier.algorithm.is_fitted and len(self.classifier.labels) > 1:
            self.blend = fit_steady(self.classifier, self.held_out(seed))
            self.classifier.update(self._totals, self.blend)


def train(
    settings: Settings,
    texts: Sequence[str],
    labels: Sequence[str],
    seed: int = 0,
    tokeniser: Tokeniser | None = None,
    tags: Sequence[Tags] = (),
) -> Classifier:
    trainer = Trainer(settings, tokeniser)
    trainer.count(texts, labels, tags)
    trainer.fit(seed)
    return trainer.classifier
