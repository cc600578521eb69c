"""The rolling figures: scores over the latest window, their history, and what has fallen."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbstream.core.labels import labels_in, respelled
from nbstream.core.reports import Drift, Fall, HistoryPoint, Scores
from nbstream.model import drift, fairness, metrics

#: Outcomes from format 1 say only whether they were right. Their labels begin with this.
UNNAMED = "\n"

_POINTS_PER_WINDOW = 50
_LEAST_FALL, _LEAST_FALL_OF_A_LABEL = 0.03, 0.15
# A label that is neither given nor predicted for this long is no longer watched.
_SILENT_WINDOWS = 3


class Outcomes(NamedTuple):
    """Scored texts, oldest first, with label keys. `earlier` more were scored and are no longer kept."""

    times: Sequence[float]
    actual: Sequence[str]
    predicted: Sequence[str]
    earlier: int = 0


class _Watched(NamedTuple):
    """One measure, the places of the outcomes that it is taken among, and which of those are right."""

    measure: Literal["accuracy", "recall", "precision"]
    label: str | None
    places: NDArray[np.intp]
    hits: drift.Hits


def _places_by_label(labels: Sequence[str]) -> dict[str, NDArray[np.intp]]:
    places: dict[str, list[int]] = {}
    for place, label in enumerate(labels):
        for each in labels_in(label):
            places.setdefault(each, []).append(place)
    return {label: np.array(own) for label, own in places.items() if not label.startswith(UNNAMED)}


def _watched(outcomes: Outcomes, right: drift.Hits) -> Iterator[_Watched]:
    yield _Watched("accuracy", None, np.arange(len(right)), right)
    actual = _places_by_label(outcomes.actual)
    predicted = _places_by_label(outcomes.predicted)
    for label, places in sorted(actual.items()):
        yield _Watched("recall", label, places, np.isin(places, predicted.get(label, ())))
    # Within a file of one label, every other label's precision is zero, whatever the model.
    mixed = ~fairness.grouped(outcomes.actual)
    for label, every in sorted(predicted.items()):
        places = every[mixed[every]]
        yield _Watched("precision", label, places, np.isin(places, actual.get(label, ())))


def _drift(
    outcomes: Outcomes, right: drift.Hits, window: int, names: Mapping[str, str]
) -> tuple[Drift, drift.Hits]:
    """What is down now, and for each outcome, whether anything was down then."""
    was_down = np.zeros(len(right), np.bool_)
    falls = []
    watched = list(_watched(outcomes, right))
    for measure, label, places, hits in watched:
        test = (_LEAST_FALL, 1) if label is None else (_LEAST_FALL_OF_A_LABEL, len(watched))
        for fall in drift.falls(hits, window, *test):
            lapses = places[-1] + _SILENT_WINDOWS * window
            end = lapses if fall.cleared is None else places[fall.cleared]
            was_down[places[fall.noticed] : end] = True
            if end >= len(right):
                in_window = np.searchsorted(places, len(right) - window).item()
                recent = hits[
                    max(fall.start, min(in_window, len(hits) - 1 - fall.noticed + fall.start)) :
                ]
                name = label and names.get(label, label)
                falls.append(
                    Fall(measure=measure, label=name, before=fall.before, recent=recent.mean())
                )
    if not falls:
        return Drift(), was_down
    return Drift(fallen=True, before=falls[0].before, recent=falls[0].recent, falls=falls), was_down


def _history(
    outcomes: Outcomes, right: drift.Hits, was_down: drift.Hits, window: int
) -> Iterator[HistoryPoint]:
    step = max(1, window // _POINTS_PER_WINDOW)
    totals = [0, *np.cumsum(right).tolist()]
    for end in range(step - outcomes.earlier % step, len(right) + 1, step):
        n = min(end, window)
        correct = totals[end] - totals[end - n]
        low, high = metrics.wilson(correct, n)
        yield HistoryPoint(
            time=outcomes.times[end - 1],
            scored=outcomes.earlier + end,
            accuracy=correct / n,
            low=low,
            high=high,
            fallen=was_down.item(end - 1),
        )


def summarise(
    outcomes: Outcomes, window: int, names: Mapping[str, str]
) -> tuple[Scores, Drift, list[HistoryPoint]]:
    """Give the figures of `stats`. `names` spells the label keys."""
    right = np.fromiter(map(str.__eq__, outcomes.actual, outcomes.predicted), np.bool_)
    scores = metrics.score(
        (respelled(actual, names), respelled(predicted, names))
        for actual, predicted in zip(
            outcomes.actual[-window:], outcomes.predicted[-window:], strict=True
        )
        if not actual.startswith(UNNAMED)
    )
    found, was_down = _drift(outcomes, right, window, names)
    return scores, found, list(_history(outcomes, right, was_down, window))
