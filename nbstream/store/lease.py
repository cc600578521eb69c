"""A worker's hold on one batch, and the steps by which it gets done."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import msgspec

from nbstream.core.reports import FailedRow
from nbstream.core.rows import QueueName
from nbstream.store import failed, keys, limits, migrations, wire, writes
from nbstream.store.commit import Commit
from nbstream.store.connection import Connection
from nbstream.store.errors import OutOfMemoryError
from nbstream.store.models import UnknownVersionError
from nbstream.store.scripts import Script, as_dict
from nbstream.text.column import Texts

_CRASHES_PER_ROW = 3
#: For fewer counts than this, a transaction's extra round trip costs more than it saves.
_TRANSACTION_COUNTS = 100
_LARGE_BYTES = 200_000
_DONE = ord("1")
_claim = Script("claim")
_release = Script("release")
_turn = Script("turn")
_begin_rows, _answer = Script("begin_rows"), Script("answer")


class LeaseLostError(Exception):
    """The batch has moved on without this worker, or must make way for another."""


class SuspendedError(Exception):
    """`rq suspend` has told workers to take no more work."""


class Turn(NamedTuple):
    """Whether a learn batch may commit, and what else there is to do."""

    go: bool
    is_classify_waiting: bool = False
    is_followed: bool = False
    is_other_model_waiting: bool = False
    is_rebuilding: bool = False


class Lease:
    """`tip` is the end of the model's change log when Redis was last asked.

    The batch's rows are numbered from `first_row`. Call `read` before using `batch`.
    """

    def __init__(self, connection: Connection, claimant: wire.Claimant, claimed: list[Any]) -> None:
        self.connection, self._claimant = connection, claimant
        identifier, flat, generation, self.tip, first_open, self.in_demand = claimed
        header = as_dict(flat)
        self.id: str = identifier.decode()
        self.generation: str = generation.decode()
        self.model = header["model"].decode()
        self.queue: QueueName = "learn" if header["queue"] == b"learn" else "classify"
        self.first_row = int(header["number"])
        self.size = int(header["size"])
        #: At most this many of the model's rows are open ahead of this batch; 0 if it is the first.
        self.rows_ahead = self.first_row - int(float(first_open))
        self.awaited = header["awaited"] == b"1"
        self.closed = False
        self.has_crashed = "crashes" in header
        #: Workers keep dying on this batch, so it goes a row at a time.
        self.row_by_row = int(header.get("crashes", 0)) >= limits.CRASHES_BEFORE_ROW_BY_ROW
        #: They keep dying on its next row.
        self.next_row_kills = (
            header.get("crashed_at") == header["step"]
            and int(header["row_crashes"]) >= _CRASHES_PER_ROW
        )
        self.is_damaged = False
        self._format = int(header.get("format", 1))
        self._step = int(header["step"])
        self._done = bytearray(header.get("done", b"0" * self.size))

    @classmethod
    def claim(
        cls,
        connection: Connection,
        claimant: wire.Claimant,
        queues: Sequence[QueueName],
        *,
        listens: bool = False,
    ) -> Self | None:
        """Take a batch from the first of `queues` that has one. If it `listens`, the next rings its bell."""
        claimed = _claim(connection, wire.pack(claimant), int(listens), *queues)
        if claimed == b"suspended":
            raise SuspendedError
        return cls(connection, claimant, claimed) if claimed else None

    def read(self) -> None:
        if self._format > limits.FORMAT_VERSION:
            raise UnknownVersionError(
                self.model, "a batch of format", self._format, limits.FORMAT_VERSION
            )
        unpack = migrations.unpack_batch_of_format_1 if self._format == 1 else wire.unpack_batch
        try:
            self.batch = unpack(self.connection.redis.get(keys.batch_rows(self.id)) or b"")
            self.is_damaged = len(self.batch.texts) != self.size
        except msgspec.DecodeError:
            self.is_damaged = self.size > 0
            self.batch = wire.Batch(Texts.of([]), refit="if_cheap")
        if self.is_damaged:
            self.batch = wire.Batch(Texts.of([""] * self.size))

    def pending(self) -> Sequence[int]:
        if not self._step:
            return range(self.size)
        return [row for row, mark in enumerate(self._done) if mark != _DONE]

    def begin_rows(self) -> None:
        """Call before any work on the rows' texts, so that a death is put down to them only if it may be."""
        if self.has_crashed:
            _begin_rows(self.connection, self.id, self._step)

    def release(self, refusal: str = "") -> None:
        """Put the batch back unless it is done. `refusal` tells callers why this worker cannot do it."""
        if not self.closed:
            why = (self.model, refusal) if refusal else ()
            _release(self.connection, self._claimant.worker, self.queue, *why)

    def turn(self) -> Turn:
        verdict, *rest = _turn(self.connection, wire.pack(self._claimant), self.id, self.generation)
        if verdict == b"leave":
            raise LeaseLostError
        self.tip, *others = rest
        return Turn(verdict == b"go", *map(bool, others))

    def precondition(self, generation: str = "", tip: bytes = b"") -> writes.CommitPrecondition:
        return writes.CommitPrecondition(
            self.id, self._step, generation or self.generation, tip.decode()
        )

    def begin_commit(self, generation: str = "", tip: bytes = b"", counts: int = 0) -> Commit:
        """For a learn step that writes this many counts, which hold while `tip` ends the generation's log."""
        expected = self.precondition(generation, tip)
        watched = keys.batch(self.id), keys.state(expected.generation), keys.pause(self.model)
        return Commit(self.connection, expected, watched if counts > _TRANSACTION_COUNTS else ())

    def answer(
        self,
        rows: Sequence[int],
        reply: wire.Reply,
        wanted: writes.ToRemember,
        *,
        keep_failed: Mapping[int, str],
        last: bool,
    ) -> None:
        """Record a classify step."""
        # Lua hashes and copies each argument, which for many labels would be most of Redis's work.
        if self.awaited and len(reply.matrix) > _LARGE_BYTES:
            token = secrets.token_hex(4)
            with suppress(OutOfMemoryError):
                self.connection.redis.set(
                    keys.batch_matrix(self.id, token), reply.matrix, ex=limits.REPLY_SECONDS
                )
                reply.matrix, reply.matrix_token = b"", token

        def send(step: bytes, packed: bytes) -> bytes:
            described = wire.pack(msgspec.structs.replace(wanted, new=wanted.new.described()))
            return bytes(_answer(self.connection, step, packed, described, *wanted.new.payloads))

        self.record(rows, reply, send, keep_failed=keep_failed, last=last)

    def record(
        self,
        rows: Sequence[int],
        reply: wire.Reply,
        send: Callable[[bytes, bytes], bytes],
        *,
        keep_failed: Mapping[int, str],
        last: bool,
    ) -> None:
        """Finish `rows` in one atomic step. `send` runs the script, given its first two arguments."""
        done = self._done.copy()
        for row in () if last else rows:
            done[row] = _DONE
        step = writes.Step(
            batch=self.id,
            step=self._step,
            rows=0 if reply.inspection else len(rows) - len(reply.failures),
            done="" if last else done.decode(),
            last=last,
            failed=failed.encode(self._failed_rows(keep_failed)),
        )
        if send(wire.pack(step), wire.pack(reply)) != b"done":
            raise LeaseLostError
        self._step, self._done, self.closed = self._step + 1, done, last

    def _failed_rows(self, reasons: Mapping[int, str]) -> list[FailedRow]:
        """The rows at these positions, as they are kept for a retry."""
        rows = self.batch.rows(self.queue) if reasons else []
        return [
            FailedRow.unreadable(self.first_row + place, reason)
            if self.is_damaged
            else FailedRow.of(rows[place], self.first_row + place, reason)
            for place, reason in reasons.items()
        ]
