"""How good predictions were."""

import math
from collections import Counter
from collections.abc import Iterable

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
    """Sum up (actual, predicted) pairs."""
    cells = Counter(outcomes)
    n = cells.total()
    if not n:
        return Scores()
    actual: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    confusion: dict[str, dict[str, int]] = {}
    for (label, guess), count in sorted(cells.items()):
        actual[label] += count
        predicted[guess] += count
        confusion.setdefault(label, {})[guess] = count
    per_label = {
        label: LabelScores(
            precision=cells[label, label] / max(1, predicted[label]),
            recall=cells[label, label] / max(1, actual[label]),
            f1=2 * cells[label, label] / (predicted[label] + actual[label]),
            support=actual[label],
        )
        for label in sorted(actual | predicted)
    }
    correct = sum(cells[label, label] for label in actual)
    low, high = wilson(correct, n)
    return Scores(
        n=n,
        accuracy=correct / n,
        low=low,
        high=high,
        majority=max(actual.values()) / n,
        macro_f1=sum(scores.f1 for scores in per_label.values()) / len(per_label),
        per_label=per_label,
        confusion=confusion,
    )
