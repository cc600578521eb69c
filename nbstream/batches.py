"""Submit batches and wait for their replies."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from nbstream.errors import MissingModelError, ModelError, OverloadedError, UnavailableError
from nbstream.link import Link
from nbstream.rows import Row, clean_text
from nbstream.schema import Settings
from nbstream.store import keys, models, scripts, wire
from nbstream.store.connection import Redis, eviction_error
from nbstream.store.keys import Lane

logger = logging.getLogger(__name__)

CLASSIFY_ROWS = 5000
EXPLAIN_ROWS = 250
BATCH_CHARACTERS = 1_000_000
COMPILING = (
    "Compiling nbstream's inner loops; this happens once per install and takes under a minute"
)

_POLL_MILLISECONDS = 500
_START_WORKER = "start one with `nbstream worker` on the same Redis URL"


def learn_rows_at_once(settings: Settings) -> int:
    """Tweets in one commit of about 100 ms. Word pairs make `auto` write three times as much."""
    return 3000 if settings.algorithm == "auto" else 9000


def split_mixed(rows: Sequence[Row]) -> Iterator[tuple[Lane, list[Row]]]:
    """Split rows by lane into as few batches as keep each id's order, labelled rows first."""
    early: list[Row] = []
    texts: list[Row] = []
    late: list[Row] = []
    classified: set[str | None] = set()
    answered: set[str | None] = set()

    def close() -> Iterator[tuple[Lane, list[Row]]]:
        parts: list[tuple[Lane, list[Row]]] = [
            ("learn", early),
            ("classify", texts),
            ("learn", late),
        ]
        yield from ((lane, part.copy()) for lane, part in parts if part)
        for each in (early, texts, late, classified, answered):
            each.clear()

    for row in rows:
        if row.text is not None and row.label is None:
            if row.id and row.id in answered:
                yield from close()
            texts.append(row)
            classified.add(row.id)
        elif late or (row.id and row.id in classified):
            late.append(row)
            answered.add(row.id)
        else:
            early.append(row)
    yield from close()


def _packed(batch: wire.Batch) -> bytes:
    try:
        return wire.pack(batch)
    except UnicodeEncodeError:  # a lone surrogate, too rare to look for in every text to classify
        batch.texts = [text and clean_text(text) for text in batch.texts]
        return wire.pack(batch)


def _refusal(cause: str, figure: int, limit: int) -> OverloadedError:
    used, most = f"{figure / 2**20:,.1f} MB", f"{limit / 2**20:,.1f} MB"
    if cause == "unread":
        return OverloadedError(
            f"{figure:,} predictions are unread, and the limit is {limit:,}; read them with "
            "`nbstream results`, or delete a group that nobody reads with `results --delete-group`"
        )
    if cause == "queued":
        return OverloadedError(
            f"{used} of texts are queued, and the limit is {most}; add workers with `nbstream worker`"
        )
    queued = (
        ", with labelled texts still queued for `nbstream worker`" if cause == "filling" else ""
    )
    return OverloadedError(
        f"Redis uses {used} of its maxmemory of {most}{queued}; raise maxmemory, free memory with "
        "`forget` or `drop`, or bound the model with --keep-last"
    )


@dataclass
class Queues:
    """One model's way onto the queues. Waits end after `patience` seconds without progress.

    If `refuses_at_once`, as for one HTTP request, a lane's first batch does not wait for room, and
    the later ones are taken whatever the pressure.
    """

    link: Link
    model: str
    patience: float
    refuses_at_once: bool = False
    workers: int = field(default=1, init=False)
    _entered: set[Lane] = field(default_factory=set, init=False)

    @property
    def connection(self) -> Redis:
        return self.link.connection

    def submit(self, lane: Lane, batch: wire.Batch, *, awaited: bool, urgent: bool = False) -> str:
        """Queue a batch, slowing down under pressure. Give its id."""
        urgent = urgent or (self.refuses_at_once and lane in self._entered)
        header = wire.Header.of(lane, batch, awaited=awaited, urgent=urgent)
        arguments = self.model, wire.pack(header), _packed(batch)
        last_seen, deadline = None, 0.0
        while True:
            cause, figure, limit = scripts.run(self.connection, "submit", *arguments)
            if cause == b"accepted":
                self.workers = max(1, figure)
                self._entered.add(lane)
                return header.id
            if cause == b"missing":
                has_something_to_keep = (
                    batch.labels or not awaited or (lane == "classify" and batch.ids)
                )
                self._create_model(wanted=bool(has_something_to_keep))
                continue
            if cause == b"evicting":
                raise eviction_error(figure.decode())
            if cause == b"unread":  # only a reader's progress helps
                seen = sorted(self.connection.hvals(keys.result_groups(self.model)))
            else:
                seen = scripts.run(self.connection, "status", header.id)[2:]
            if seen != last_seen or self.connection.exists(keys.pause(self.model)):
                last_seen, deadline = seen, time.monotonic() + self.patience
            if cause == b"full" or self.refuses_at_once or time.monotonic() >= deadline:
                raise _refusal(cause.decode(), figure, limit)
            time.sleep(0.05)

    def _create_model(self, *, wanted: bool) -> None:
        if not wanted or keys.STAGING_MARK in self.model:
            raise MissingModelError(self.model)
        if models.create(self.connection, self.model, Settings()):
            logger.info(
                "Created model %r with the default settings on %s", self.model, self.link.where
            )

    def replies(self, batch: str) -> list[wire.Reply]:
        """Wait until an awaited batch has closed."""
        stream, after, found = keys.batch_reply(batch), b"0", []
        watch = Watch(self, batch)
        while True:
            read = self.connection.xread({stream: after}, block=_POLL_MILLISECONDS)
            if not read:
                watch.check()
                continue
            for after, entry in read[0][1]:  # noqa: B007
                found.append(wire.unpack_reply(entry.get(b"last") or entry[b"part"]))
                if b"last" in entry:
                    self.connection.delete(stream, keys.batch_receipt(batch))
                    return found


class Watch:
    """Says why a reply is late, and ends a wait that cannot succeed."""

    def __init__(self, queues: Queues, batch: str = "") -> None:
        self._queues, self._batch = queues, batch
        self._worker_seen_at = time.monotonic()
        self._said: set[str] = set()

    def check(self) -> None:
        queues = self._queues
        exists, workers, _, compiling = scripts.run(queues.connection, "status", self._batch)
        if self._batch and not exists:
            raise ModelError(
                f"model {queues.model!r} was dropped, or Redis lost the batch; send it again"
            )
        if compiling:
            self._say_once(COMPILING)
        if workers:
            self._worker_seen_at = time.monotonic()
            return
        queues.link.revive()
        alone_for = time.monotonic() - self._worker_seen_at
        if alone_for >= queues.patience:
            raise UnavailableError(
                f"no worker is running; {_START_WORKER}. What was sent stays queued"
            )
        if alone_for >= 2.5:
            self._say_once(f"No worker is running; {_START_WORKER}. Waiting")

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.warning(message)


class Flight:
    """Awaited batches in the order sent, with enough of them out to keep every worker busy."""

    def __init__(self, queues: Queues, lane: Lane) -> None:
        self._queues, self._lane = queues, lane
        self._out: deque[tuple[str, Callable[[list[wire.Reply]], None]]] = deque()

    def send(
        self,
        batch: wire.Batch,
        on_reply: Callable[[list[wire.Reply]], None],
        *,
        urgent: bool = False,
    ) -> None:
        try:
            sent = self._queues.submit(self._lane, batch, awaited=True, urgent=urgent)
        except MissingModelError:
            if self._lane == "learn" or batch.inspect:
                raise
            self.land()
            size, reason = len(batch.texts), f"model {self._queues.model!r} has learned nothing yet"
            on_reply([wire.Reply(size=size, reasons=dict.fromkeys(range(size), reason))])
        else:
            self._out.append((sent, on_reply))
            self.land(leaving=self._queues.workers + 2)

    def land(self, leaving: int = 0) -> None:
        while len(self._out) > leaving:
            batch, on_reply = self._out.popleft()
            on_reply(self._queues.replies(batch))
