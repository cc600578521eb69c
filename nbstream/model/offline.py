"""Train a classifier in memory, with the tokeniser, counts and fit that the workers use."""

from collections.abc import Sequence

import numpy as np

from nbstream.core.settings import Settings
from nbstream.model.classifier import Classifier
from nbstream.model.fitting import fit_steady
from nbstream.model.held_out import Sample, sample_size
from nbstream.model.tally import tally
from nbstream.text.tokens import Tokeniser


def train(
    settings: Settings,
    texts: Sequence[str],
    labels: Sequence[str],
    seed: int = 0,
    tokeniser: Tokeniser | None = None,
) -> Classifier:
    """A classifier that has counted every text; no holdout is kept back."""
    settings = settings.model_copy(update={"strict_holdout": False})
    classifier = Classifier(settings, tokeniser)
    counted = tally(settings, classifier.tokeniser(texts), labels)
    classifier.counts.store(counted.changes)
    classifier.update(counted.labels)
    if classifier.algorithm.is_fitted and len(classifier.labels) > 1:
        sample = np.random.default_rng(seed).permutation(len(texts))[: sample_size(classifier)]
        _, places, sizes = np.unique(counted.fingerprints, return_inverse=True, return_counts=True)
        copies = sizes[places[sample]].tolist()
        blend = fit_steady(
            classifier, Sample([texts[i] for i in sample], [labels[i] for i in sample], copies)
        )
        classifier.update(counted.labels, blend)
    return classifier
