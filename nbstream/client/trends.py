"""Sum the stored counters into the periods that were asked for."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from nbstream.core.errors import InputError
from nbstream.core.labels import respelled
from nbstream.core.reports import Trend
from nbstream.core.scalars import short_string
from nbstream.core.times import clean_since, shown_time, span_seconds
from nbstream.store import models, trends
from nbstream.store.connection import Connection
from nbstream.store.models import Model


@dataclass
class _Period:
    texts: int = 0
    predicted: Counter[str] = field(default_factory=Counter)
    corrected: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def shares(self, *, multi_label: bool) -> dict[str, float]:
        possible = {
            label: min(max(texts, 0), self.texts) for label, texts in sorted(self.corrected.items())
        }
        total = self.texts if multi_label else sum(possible.values()) or 1
        return {label: round(texts / total, 4) for label, texts in possible.items()}


def read_trends(
    connection: Connection, model: Model, per: str | None, every: str | float, since: Any
) -> list[Trend]:
    seconds = span_seconds(every)
    earliest = clean_since(since)
    tag = short_string(per, "tag's name") or None
    if not seconds >= 60 or seconds % 60:
        raise InputError("trends are counted by whole minutes; give a length such as 1m, 1h or 1d")
    if tag and tag not in (tags := trends.tags(connection, model.name) or [tag]):
        raise InputError(f"no text has lately had the tag {tag!r}; the tags are {', '.join(tags)}")
    names = models.label_names(connection, model.generation)
    names |= model.former_names(names)
    periods: defaultdict[tuple[float, str], _Period] = defaultdict(_Period)
    for time, value, cell in trends.cells(connection, model.name, tag, hourly=not seconds % 3600):
        if (start := time - time % seconds) + seconds > earliest:
            period = periods[start, value]
            period.texts += cell.texts
            for label, (predicted, corrected) in cell.labels.items():
                period.predicted[name := respelled(label, names)] += predicted
                period.corrected[name] += corrected
    return [
        Trend(
            start=shown_time(start),
            group=value or None,
            texts=period.texts,
            predicted=dict(sorted(period.predicted.items())),
            shares=period.shares(multi_label=model.settings.multi_label),
        )
        for (start, value), period in sorted(periods.items(), key=lambda item: item[0])
    ]
