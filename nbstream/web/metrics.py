"""Prometheus metrics, read from Redis at each scrape."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from nbstream.client.api import Client
from nbstream.core.errors import ModelError
from nbstream.core.reports import Stats

# The other totals fall when labels are taken back, which a Prometheus counter may not.
_COUNTERS = ("learned_rows_total", "classified_rows_total")
_PER_LABEL = {
    "precision": "Rolling precision of a label",
    "recall": "Rolling recall of a label",
    "f1": "Rolling F1 of a label",
    "support": "Outcomes in the rolling window that have the label",
}
_PER_MODEL: dict[str, tuple[str, Callable[[Stats], float | None]]] = {
    "texts": ("Texts counted in the model", lambda s: s.texts),
    "labels": ("Labels in the model", lambda s: len(s.labels)),
    "accuracy": ("Rolling accuracy on the holdout", lambda s: s.holdout.accuracy),
    "macro_f1": ("Rolling macro-F1 on the holdout", lambda s: s.holdout.macro_f1),
    "majority_baseline": (
        "Accuracy of always giving the commonest label",
        lambda s: s.holdout.majority,
    ),
    "holdout_texts": ("Outcomes in the rolling window", lambda s: s.holdout.n),
    "accuracy_fallen": (
        "1 while the accuracy or a label's recall or precision is down",
        lambda s: s.drift.fallen,
    ),
    "queued_rows": ("Rows in the queues and the inbox", lambda s: s.queued),
    "failed_rows": ("Rows kept as failed", lambda s: s.failed),
    "unread_results": ("Predictions that the slowest group has not read", lambda s: s.unread),
    "learned_rows_total": ("Rows done on the learn queue", lambda s: s.rows_learned),
    "classified_rows_total": ("Rows done on the classify queue", lambda s: s.rows_classified),
    "feedback_total": ("Labels for texts classified earlier", lambda s: s.feedback.n),
    "feedback_agreed_total": ("Those that matched the prediction", lambda s: s.feedback.agreed),
}


def _per_label(found: list[Stats]) -> Iterator[Metric]:
    for name, description in _PER_LABEL.items():
        family = GaugeMetricFamily(f"nbstream_label_{name}", description, labels=["model", "label"])
        for stats in found:
            for label, scores in stats.holdout.per_label.items():
                family.add_metric([stats.model, label], scores[name])
        yield family
    fallen = GaugeMetricFamily(
        "nbstream_label_fallen",
        "1 while a label's measure is down",
        labels=["model", "label", "measure"],
    )
    for stats in found:
        down = {(fall.label, fall.measure) for fall in stats.drift.falls if fall.label}
        for label in sorted(stats.labels.keys() | {label for label, _ in down}):
            for measure in ("precision", "recall"):
                fallen.add_metric([stats.model, label, measure], (label, measure) in down)
    yield fallen
    predicted = CounterMetricFamily(
        "nbstream_predictions_total", "Predictions of a label", labels=["model", "label"]
    )
    for stats in found:
        for label, count in stats.predicted.items():
            predicted.add_metric([stats.model, label], count)
    yield predicted


class Metrics(Collector):
    def __init__(self, client: Client) -> None:
        self._client = client

    def collect(self) -> Iterator[Metric]:
        found = []
        for name in self._client.models():
            with suppress(ModelError):  # of a later release
                found.append(self._client.using(name).stats())
        for name, (description, read) in _PER_MODEL.items():
            kind = CounterMetricFamily if name in _COUNTERS else GaugeMetricFamily
            family = kind(f"nbstream_{name}", description, labels=["model"])
            for stats in found:
                if (value := read(stats)) is not None:
                    family.add_metric([stats.model], value)
            yield family
        yield from _per_label(found)
        server = found[0] if found else self._client.stats()
        yield GaugeMetricFamily("nbstream_workers", "Live workers", server.workers)
        yield GaugeMetricFamily(
            "nbstream_redis_memory_bytes", "Memory used by Redis", server.memory.used
        )
