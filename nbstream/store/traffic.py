"""What the model said of the texts that it remembered, and of those among them that got a label."""

from collections.abc import Sequence

import msgspec

from nbstream.model.fairness import Profile
from nbstream.store import keys, outcomes, writes
from nbstream.store.connection import Connection
from nbstream.store.outcomes import Outcome
from nbstream.store.scripts import Script

_MOST_RECORDS = 300
_read_traffic = Script("read_traffic")


class Traffic(msgspec.Struct, array_like=True):
    """The predictions for the remembered texts among the rows numbered `first` to `last`."""

    first: int
    last: int
    labels: dict[str, float]
    bands: Sequence[float]

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


_decode = msgspec.json.Decoder(Traffic).decode


def between(connection: Connection, model: str, first: int, last: int) -> Profile:
    """Estimate the predictions for the remembered texts that have these row numbers."""
    count, stored = _read_traffic(connection, model, first, last, _MOST_RECORDS)

    def weighed(record: Traffic) -> tuple[Profile, float]:
        overlap = max(0, min(last, record.last) - max(first, record.first) + 1)
        share = overlap / (record.last - record.first + 1)
        return Profile(record.labels, record.bands), share * count / len(stored)

    return Profile.total(map(weighed, map(_decode, stored)))


def late_labels(connection: Connection, generation: str) -> Sequence[Outcome]:
    """The latest labels for remembered texts, oldest first."""
    return outcomes.decode(connection.redis.lrange(keys.late_labels(generation), 0, -1))


def adding_late_labels(
    generation: str, labels: Sequence[Outcome], kept: int
) -> list[writes.Command]:
    name = keys.late_labels(generation)
    adding = "RPUSH", name, [label.encode() for label in labels[-kept:]]
    return [adding, ("LTRIM", name, [-kept, -1])] if labels else []
