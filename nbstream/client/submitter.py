"""Put batches on a model's queues, slowing down under pressure."""

import logging
import time
from collections.abc import Sequence, Sized
from dataclasses import dataclass, field

from nbstream.client.link import Link
from nbstream.client.watch import WorkerWatch
from nbstream.core.errors import MissingModelError, OverloadedError
from nbstream.core.rows import QueueName
from nbstream.core.settings import Settings
from nbstream.store import batches, keys, models, results, room, wire
from nbstream.store.connection import Connection

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
#: So few rows need no asking how many will fit.
_FEW_ROWS = room.Sizes(learn=20, classify=20, explain=20, characters=200_000, labels=100)


class UnreadResultsError(OverloadedError):
    """Texts are refused because their predictions are not being read. Labels are still taken."""


def _refusal(answer: batches.Answer) -> OverloadedError:
    used = f"{answer.figure / 2**20:,.1f} MB"
    most = f"{answer.limit / 2**20:,.1f} MB"
    if answer.verdict == "unread":
        remedy = f" --group {answer.group}`, or delete the group with `results --delete-group {answer.group}"
        return UnreadResultsError(
            f"{answer.figure:,} predictions are unread{f' by group {answer.group!r}' * bool(answer.group)}, "
            f"and the limit is {answer.limit:,}; "
            f"read them with `nbstream results{remedy * bool(answer.group)}`"
        )
    if answer.verdict == "queued":
        return OverloadedError(
            f"{used} of texts are queued, and the limit is {most}; add workers with `nbstream worker`"
        )
    queued = ", with texts still queued for `nbstream worker`" * (answer.verdict == "filling")
    return OverloadedError(
        f"Redis uses {used} of its maxmemory of {most}{queued}, which leaves too little room; "
        "raise maxmemory, read `results`, free memory with `forget` or `drop`, "
        "or bound the model with --keep-last"
    )


@dataclass
class Submitter:
    """One model's way onto the queues. A wait ends after `timeout` seconds without progress.

    If it `refuses_at_once`, as for one HTTP request, a batch does not wait for room. Nor is one refused
    once a batch of its queue, or any text to classify, has gone in: the caller could not safely resend.
    """

    link: Link
    model: str
    timeout: float
    refuses_at_once: bool = False
    workers: int = field(default=1, init=False)
    _entered: set[QueueName] = field(default_factory=set, init=False)

    @property
    def connection(self) -> Connection:
        return self.link.connection

    def sizes(self, rows: object, labels: int = 0) -> room.Sizes:
        """How to cut `rows` into batches. `labels` is how many the model is known to be getting."""
        if isinstance(rows, Sized) and len(rows) <= _FEW_ROWS.learn:
            return _FEW_ROWS
        return room.sizes(self.connection, self.model, labels)

    def submit(
        self,
        queue: QueueName,
        batch: wire.Batch,
        *,
        awaited: bool,
        urgent: bool = False,
        labels: int = 0,
        bookmark: Sequence[str] = (),
    ) -> str:
        """Queue a batch for a model with this many `labels`, and give its id."""
        urgent = urgent or (self.refuses_at_once and bool(self._entered & {queue, "classify"}))
        rows, last_seen, deadline = wire.pack(batch), None, 0.0
        header = wire.Header.of(queue, batch, rows, labels, awaited=awaited, urgent=urgent)
        header.bookmark = list(bookmark)
        while (
            answer := batches.submit(self.connection, self.model, header, rows)
        ).verdict != "accepted":
            if answer.verdict == "missing":
                has_something_to_keep = (
                    batch.labels or not awaited or (queue == "classify" and batch.ids)
                )
                if not has_something_to_keep:
                    raise MissingModelError(self.model)
                self.create_model()
                continue
            if (seen := self._progress(answer)) != last_seen:
                last_seen, deadline = seen, time.monotonic() + self.timeout
            if self.refuses_at_once or time.monotonic() >= deadline or seen is None:
                raise _refusal(answer)
            time.sleep(0.02)
        self.workers = max(1, answer.figure)
        self._entered.add(queue)
        return header.id

    def _progress(self, refusal: batches.Answer) -> object:
        """A value that changes while room is being made, or None if nothing is making any."""
        if refusal.verdict in ("unread", "full"):
            readers = results.positions(self.connection, self.model)
            is_hopeless = refusal.verdict == "full" and not batches.may_free_memory(
                self.connection, self.model
            )
            return None if is_hopeless else readers
        status = batches.status(self.connection, self.model)
        return time.monotonic() if status.is_paused or status.is_compiling else status.steps

    def create_model(self, *, multi_label: bool = False) -> None:
        if models.create(self.connection, self.model, Settings(multi_label=multi_label)):
            kind = "multi-label model" if multi_label else "model"
            logger.info(
                "Created %s %r with the default settings on %s", kind, self.model, self.link.where
            )

    def watch(self, batch: str = "") -> WorkerWatch:
        return WorkerWatch(self.link, self.model, self.timeout, batch)

    def await_queued(self) -> None:
        """Wait until everything that has been sent to the model so far is done."""
        through = batches.last_row_number(self.connection)
        watch = self.watch()
        polls = 0
        while any(
            batches.are_open(self.connection, self.model, queue, through) for queue in keys.QUEUES
        ):
            time.sleep(0.02)
            if not (polls := (polls + 1) % 20):
                watch.check()

    def ask(self, queue: QueueName, batch: wire.Batch) -> list[wire.Reply]:
        return self.replies(self.submit(queue, batch, awaited=True))

    def replies(self, batch: str) -> list[wire.Reply]:
        """Wait until an awaited batch has closed."""
        watch = self.watch(batch)
        while (found := batches.replies(self.connection, batch, _POLL_SECONDS)) is None:
            watch.check()
        return found
