"""Submit batches and wait for their replies."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from redis import OutOfMemoryError

from nbstream.errors import MissingModelError, ModelError, OverloadedError, UnavailableError
from nbstream.link import Link
from nbstream.rows import clean_text
from nbstream.schema import Settings
from nbstream.store import keys, limits, models, scripts, wire
from nbstream.store.connection import Redis, eviction_error
from nbstream.store.keys import Lane
from nbstream.text.column import Texts

logger = logging.getLogger(__name__)

COMPILING = (
    "Compiling nbstream's inner loops; this happens once per install and takes under a minute"
)

_LARGE_BYTES = 50_000
_POLL_MILLISECONDS = 500
_START_WORKER = "start one with `nbstream worker` on the same Redis URL"


def _packed(batch: wire.Batch) -> bytes:
    try:
        return wire.pack(batch)
    except UnicodeEncodeError:  # a lone surrogate, too rare to look for in every text to classify
        batch.texts = Texts.of(list(map(clean_text, batch.texts)))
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
    """One model's way onto the queues. A wait ends after `patience` seconds without room or a worker.

    If `refuses_at_once`, as for one HTTP request, a batch does not wait for room. Nor is one refused
    once a batch of its lane, or any text to classify, has gone in: the caller could not safely resend.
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
        urgent = urgent or (self.refuses_at_once and bool(self._entered & {lane, "classify"}))
        header = wire.Header.of(lane, batch, awaited=awaited, urgent=urgent)
        rows, last_seen, deadline = _packed(batch), None, 0.0
        while True:
            cause, figure, limit = self._offer(header, rows)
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

    def _offer(self, header: wire.Header, rows: bytes) -> list[Any]:
        submit = partial(scripts.run, self.connection, "submit", self.model, wire.pack(header))
        # Lua hashes and copies each argument, which would be half of Redis's work for a classification.
        if len(rows) > _LARGE_BYTES:
            with suppress(OutOfMemoryError):
                self.connection.set(keys.batch_rows(header.id), rows, ex=limits.RECEIPT_SECONDS)
                if answer := submit(b""):
                    return list(answer)
        return list(submit(rows))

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
                    aside = [
                        self._take_matrix(batch, reply) for reply in found if reply.matrix_token
                    ]
                    self.connection.delete(stream, keys.batch_receipt(batch), *aside)
                    return found

    def _take_matrix(self, batch: str, reply: wire.Reply) -> str:
        """Give the key that held it."""
        name = keys.batch_matrix(batch, reply.matrix_token)
        if (matrix := self.connection.get(name)) is None:
            raise ModelError("Redis lost the batch's predictions; send it again")
        reply.matrix = matrix
        return name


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

    def send(self, batch: wire.Batch, on_reply: Callable[[list[wire.Reply]], None]) -> None:
        try:
            sent = self._queues.submit(self._lane, batch, awaited=True)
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
