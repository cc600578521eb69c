"""Gather a model's statistics."""

from nbstream.model import metrics
from nbstream.schema import Drift, Feedback, HistoryPoint, Memory, Stats
from nbstream.store import models, scripts
from nbstream.store.connection import Redis
from nbstream.store.holdout import mark_every
from nbstream.store.models import Model


def _history(stored: list[bytes], window: int) -> tuple[list[HistoryPoint], Drift]:
    marks = [metrics.Mark(float(t), int(n), int(right)) for t, n, right in map(bytes.split, stored)]
    if marks and marks[0].scored == mark_every(window):
        marks.insert(0, metrics.Mark(marks[0].time, 0, 0))
    per_window, points, drift = window // mark_every(window), [], Drift()
    for last in range(1, len(marks)):
        right, n = metrics.between(marks, last - per_window, last)
        low, high = metrics.wilson(right, n)
        drift = metrics.drift_at(marks, last, per_window)
        time, scored, _ = marks[last]
        points.append(
            HistoryPoint(
                time=time,
                scored=scored,
                accuracy=right / n,
                low=low,
                high=high,
                fallen=drift.fallen,
            )
        )
    return points, drift


def read_stats(connection: Redis, model: Model) -> Stats:
    flat, activity, labels, outcomes, history = scripts.run(
        connection, "snapshot", model.name, model.generation
    )
    count = {name: int(value) for name, value in scripts.as_dict(flat).items()}
    done = {name: int(value) for name, value in scripts.as_dict(activity).items()}
    totals = models.decode_labels(scripts.as_dict(labels))
    names = {label: own.name for label, own in totals.items()}
    pairs = (outcome.decode().split("\n") for outcome in outcomes)
    points, drift = _history(history, model.settings.holdout_window)
    return Stats(
        model=model.name,
        algorithm=model.settings.algorithm,
        texts=sum(own.texts for own in totals.values()),
        labels={own.name: own.texts for own in totals.values() if own.texts},
        held_out=sum(own.rows - own.texts for own in totals.values()),
        holdout=metrics.score((names.get(a, a), names.get(b, b)) for a, b in pairs),
        drift=drift,
        history=points,
        feedback=Feedback(
            n=count["feedback"],
            agreed=count["agreed"],
            agreement=count["agreed"] / count["feedback"] if count["feedback"] else None,
        ),
        rows_learned=done.get("learned", 0),
        rows_classified=done.get("classified", 0),
        queued=done.get("queued", 0) + count["inbox"],
        failed=count["failed"],
        unread=count["unread"],
        remembered=count["remembered"],
        workers=count["workers"],
        memory=Memory(used=count["used"], limit=count["limit"] or None),
    )
