"""What became of scored texts. Each is kept under a row number, by which it can be taken back.

A holdout text's number is that of the row that taught it. An audit text's is that of the row that
classified it, and its record is made when the review list offers it.
"""

from collections.abc import Iterable, Sequence
from heapq import merge
from operator import attrgetter

import msgspec
import numpy as np

from nbstream.model.fairness import Profile, looks_random
from nbstream.model.rolling import Outcomes
from nbstream.store import keys
from nbstream.store.connection import Connection
from nbstream.store.scripts import Script

_WINDOWS_KEPT, _FEWEST_WINDOWS_KEPT, _USUAL_MOST = 50, 6, 50_000
_AUDITS_JUDGED_TOGETHER = 200
_note_offered = Script("note_offered")


class Outcome(msgspec.Struct, array_like=True, gc=False):
    """The labels are keys. `actual` is empty for an audit text that has had no label yet."""

    number: int
    predicted: str
    confidence: float = 0
    actual: str = ""
    time: float = 0

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def decode(stored: Iterable[bytes]) -> list[Outcome]:
    return msgspec.json.decode(b"[%s]" % b",".join(stored), type=list[Outcome])


def how_many_to_keep(window: int) -> int:
    return min(_WINDOWS_KEPT * window, max(_USUAL_MOST, _FEWEST_WINDOWS_KEPT * window))


def note_offered(connection: Connection, model: str, audits: Sequence[Outcome]) -> None:
    if audits:
        numbered = [part for audit in audits for part in (audit.number, audit.encode())]
        _note_offered(connection, model, *numbered)


def awaiting_label(connection: Connection, generation: str, first: int, last: int) -> set[int]:
    """The numbers, from `first` to `last`, of the audit texts that were offered and have no label."""
    audits = decode(connection.redis.zrangebyscore(keys.audits(generation), first, last))
    return {audit.number for audit in audits if not audit.actual}


def latest_audits(connection: Connection, generation: str) -> list[Outcome]:
    return decode(connection.redis.zrange(keys.audits(generation), -_AUDITS_JUDGED_TOGETHER, -1))


def is_random(audits: Sequence[Outcome]) -> bool:
    """Whether the labelled ones are still a random sample, though moderators may skip any."""
    labelled, skipped = (
        Profile.of([audit.predicted for audit in side], [audit.confidence for audit in side])
        for side in ([a for a in audits if a.actual], [a for a in audits if not a.actual])
    )
    return not skipped.size or looks_random(labelled, skipped)


def that_count(holdout: Sequence[Outcome], audits: Sequence[Outcome], earlier: int) -> Outcomes:
    """The holdout's outcomes, and those of the audits that were labelled at random."""
    ends = range(len(audits), 0, -_AUDITS_JUDGED_TOGETHER)
    groups = (audits[max(0, end - _AUDITS_JUDGED_TOGETHER) : end] for end in reversed(ends))
    fair = [audit for group in groups if is_random(group) for audit in group if audit.actual]
    every = list(merge(holdout, fair, key=attrgetter("number"))) if fair else holdout
    times = np.maximum.accumulate([outcome.time for outcome in every]).tolist()
    return Outcomes(times, [o.actual for o in every], [o.predicted for o in every], earlier)
