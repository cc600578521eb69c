"""How good predictions were."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from nbstream.core.labels import is_set, labels_in
from nbstream.core.reports import LabelScores, Scores

_Z_95 = 1.959964


def wilson(correct: int, n: int) -> tuple[float, float]:
    """The 95% Wilson interval of a proportion.

    >>> [round(bound, 3) for bound in wilson(90, 100)]
    [0.826, 0.945]
    """
    centre = (correct + _Z_95**2 / 2) / (n + _Z_95**2)
    half = _Z_95 * math.sqrt(correct * (n - correct) / n + _Z_95**2 / 4) / (n + _Z_95**2)
    return max(0.0, min(centre - half, correct / n)), min(1.0, max(centre + half, correct / n))


def score(outcomes: Iterable[tuple[str, str]]) -> Scores:
    """Sum up (actual, predicted) pairs. A set of labels is right if all of it is, and has no confusion."""
    cells = Counter(outcomes)
    n = cells.total()
    if not n:
        return Scores()
    actual, predicted, hits, wholes = (Counter[str]() for _ in range(4))
    confusion: dict[str, dict[str, int]] = {}
    for (label, guess), count in sorted(cells.items()):
        wholes[label] += count
        actual.update(dict.fromkeys(labels_in(label), count))
        predicted.update(dict.fromkeys(labels_in(guess), count))
        hits.update(dict.fromkeys({*labels_in(label)} & {*labels_in(guess)}, count))
        if not (is_set(label) or is_set(guess)):
            confusion.setdefault(label, {})[guess] = count
    per_label = {
        label: LabelScores(
            precision=hits[label] / max(1, predicted[label]),
            recall=hits[label] / max(1, actual[label]),
            f1=2 * hits[label] / (predicted[label] + actual[label]),
            support=actual[label],
        )
        for label in sorted(actual | predicted)
    }
    correct = sum(
        count for (label, guess), count in cells.items() if labels_in(label) == labels_in(guess)
    )
    low, high = wilson(correct, n)
    return Scores(
        n=n,
        accuracy=correct / n,
        low=low,
        high=high,
        majority=max(wholes.values()) / n,
        macro_f1=sum(scores.f1 for scores in per_label.values()) / max(1, len(per_label)),
        per_label=per_label,
        confusion=confusion,
    )


def mean_average_precision(probabilities: NDArray[np.floating], truth: NDArray[np.bool_]) -> float:
    """Of texts x labels: the precision at each text that has a label, as a mean over texts and then
    labels.
    """
    each = []
    for chances, has in zip(probabilities.T, truth.T, strict=True):
        every, own = np.sort(-chances), np.sort(-chances[has])
        each.append(
            np.mean(np.searchsorted(own, own, "right") / np.searchsorted(every, own, "right"))
        )
    return float(np.mean(each))
