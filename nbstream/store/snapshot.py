"""Everything that `stats` reports, as of one moment."""

from typing import NamedTuple

import msgspec

from nbstream.model.rolling import Outcomes
from nbstream.store import models, outcomes
from nbstream.store.connection import Connection
from nbstream.store.scripts import Script, as_dict
from nbstream.store.writes import LabelTotals

_snapshot = Script("snapshot")


class Counters(msgspec.Struct):
    feedback: int
    agreed: int
    outcomes_dropped: int
    learned: int
    classified: int
    queued: int
    failed: int
    unread: int
    remembered: int
    workers: int
    rebuilding: int


class Snapshot(NamedTuple):
    counters: Counters
    slowest_group: str
    labels: dict[str, LabelTotals]
    outcomes: Outcomes


def read(connection: Connection, model: models.Model) -> Snapshot:
    flat, group, labels, holdout, audits = _snapshot(connection, model.name, model.generation)
    counters = msgspec.convert(as_dict(flat), Counters)
    scored = outcomes.that_count(
        outcomes.decode(holdout), outcomes.decode(audits), counters.outcomes_dropped
    )
    return Snapshot(counters, group.decode(), models.decode_labels(as_dict(labels)), scored)
