"""Look inside a model: what it knows of given words, or which words tell most."""

from collections.abc import Sequence
from fractions import Fraction
from typing import TypeVar

import numpy as np

from nbstream.core.jit import Array
from nbstream.core.labels import EVERY
from nbstream.core.reports import Inspection, TellingWord, WordCount
from nbstream.engine.replica import Replica
from nbstream.model.classifier import Classifier
from nbstream.store import keys
from nbstream.text.characters import normalise

Value = TypeVar("Value")

_CELLS_AT_ONCE = 1 << 21


def _word_counts(classifier: Classifier, word: str) -> list[WordCount]:
    """P(word | label) with Laplace smoothing, for each label."""
    alpha, found = classifier.settings.alpha, []
    counts = classifier.counts.lookup([word], classifier.labels)[0].tolist()
    for count, words in zip(counts, classifier.words.values(), strict=True):
        above = count + alpha
        below = words + alpha * max(1, classifier.counts.vocabulary)
        fraction = str(Fraction(f"{above:.12g}") / Fraction(f"{below:.12g}"))
        found.append(WordCount(count=int(count), probability=above / below, fraction=fraction))
    return found


def _standing_out(counts: Array, words: Array, every: slice) -> Array:
    """The z-score of a word's log odds under each label against all the others.

    `every` adds up to all texts.
    """
    own = counts + 0.5
    other = counts[:, every].sum(axis=1, keepdims=True) - counts + 0.5
    log_odds = np.log(own / (words + 1)) - np.log(other / (words[every].sum() - words + 1))
    return np.asarray(np.where(counts > 0, log_odds / np.sqrt(1 / own + 1 / other), 0))


def _telling_words(classifier: Classifier, top: int) -> list[list[TellingWord]]:
    vocabulary, labels = classifier.counts.words(), classifier.labels
    totals = np.array(list(classifier.words.values()))
    found: list[list[TellingWord]] = [[] for _ in labels]
    step = _CELLS_AT_ONCE // max(1, len(labels))
    for first in range(0, len(vocabulary), step):
        words = vocabulary[first : first + step]
        counts = classifier.counts.lookup(words, labels)
        scores = _standing_out(
            counts, totals, slice(1 if classifier.settings.multi_label else None)
        )
        for column, own in enumerate(found):
            own += [
                TellingWord(
                    word=words[row], count=int(counts[row, column]), weight=scores[row, column]
                )
                for row in np.argsort(-scores[:, column], kind="stable")[:top]
                if scores[row, column] > 0
            ]
    return [sorted(own, key=lambda word: (-word.weight, word.word))[:top] for own in found]


def inspect(replica: Replica, words: Sequence[str], top: int) -> Inspection:
    classifier = replica.classifier
    names = [replica.labels[label].name for label in classifier.labels]

    def by_name(values: Sequence[Value]) -> dict[str, Value]:
        return {name: value for name, value in zip(names, values, strict=True) if name != EVERY}

    asked = [" ".join(normalise(word).split()) for word in words]
    return Inspection(
        priors=by_name(classifier.priors.tolist()),
        vocabulary=classifier.counts.vocabulary,
        words={word: by_name(_word_counts(classifier, word)) for word in asked},
        telling={} if words else by_name(_telling_words(classifier, top)),
        keys=by_name([keys.counts(replica.model.generation, label) for label in classifier.labels]),
    )
