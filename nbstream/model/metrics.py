"""How good predictions were."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nbstream.schema import Drift, LabelScores, Scores

_Z_95 = 1.959964
_Z_FALL = 3.5  # the test is repeated at every point of a long history, so it must be strict
_SMALLEST_FALL = 0.03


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


class Mark(NamedTuple):
    """How many holdout texts had been scored by `time`, and how many of them were right."""

    time: float
    scored: int
    correct: int


def between(marks: Sequence[Mark], first: int, last: int) -> tuple[int, int]:
    """(correct, scored) from mark `first`, or the oldest kept, to mark `last`."""
    start, end = marks[max(0, first)], marks[max(0, last)]
    return end.correct - start.correct, end.scored - start.scored


def drift_at(marks: Sequence[Mark], last: int, per_window: int) -> Drift:
    """Compare the latest fifth of a window, and the latest window, with the five before each."""
    for span in (max(1, per_window // 5), per_window):
        right, n = between(marks, last - span, last)
        right_before, n_before = between(marks, last - span - 5 * per_window, last - span)
        if min(n, n_before) < 30:
            continue
        recent, before = right / n, right_before / n_before
        pooled = (right + right_before) / (n + n_before)
        error = math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / n_before))
        if before - recent > max(_SMALLEST_FALL, _Z_FALL * error):
            return Drift(fallen=True, before=before, recent=recent)
    return Drift()
