"""A worker's hold on one batch, and the steps by which it gets done."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import msgspec

from nbstream.schema import FailedRow
from nbstream.store import failed, keys, scripts, wire
from nbstream.store.commit import Commit
from nbstream.store.connection import Redis
from nbstream.store.keys import Lane
from nbstream.store.limits import CRASHES_BEFORE_CARE
from nbstream.text.column import Texts

_CRASHES_PER_ROW = 3
_TRANSACTION_COUNTS = 1000  # for fewer, its extra round trip costs more than it saves
_DONE = ord("1")


class LeaseLostError(Exception):
    """The batch has moved on without this worker, or must make way for an older one."""


class Turn(NamedTuple):
    go: bool
    classify_waiting: bool
    learn_waiting: bool


class Lease:
    """`tip` is the end of the model's change log when Redis was last asked."""

    def __init__(self, connection: Redis, worker: str, lane: Lane, claimed: list[Any]) -> None:
        self.connection, self.worker, self.lane = connection, worker, lane
        identifier, flat, generation, self.tip, first_open, self.in_demand = claimed
        header = scripts.as_dict(flat)
        self.id: str = identifier.decode()
        self.generation: str = generation.decode()
        self.model = header["model"].decode()
        self.number, self.size = int(header["number"]), int(header["size"])
        #: At most this many of the model's rows are open ahead of this batch; 0 if it is the first.
        self.rows_ahead = self.number - int(float(first_open))
        self.awaited = header["awaited"] == b"1"
        self.closed = False
        self.has_crashed = "crashes" in header
        #: Workers keep dying on this batch, so it goes a row at a time.
        self.needs_care = int(header.get("crashes", 0)) >= CRASHES_BEFORE_CARE
        #: They keep dying on its next row.
        self.next_row_kills = (
            header.get("crashed_at") == header["step"]
            and int(header["row_crashes"]) >= _CRASHES_PER_ROW
        )
        self._step = int(header["step"])
        self._done = bytearray(header.get("done", b"0" * self.size))
        self.damaged = False
        try:
            self.batch = wire.unpack_batch(connection.get(keys.batch_rows(self.id)) or b"")
        except msgspec.DecodeError:
            self.batch, self.damaged = wire.Batch(Texts.of([""] * self.size)), True

    @classmethod
    def claim(cls, connection: Redis, worker: str, lane: Lane) -> Self | None:
        claimed = scripts.run(connection, "claim", worker, lane)
        return cls(connection, worker, lane, claimed) if claimed else None

    def pending(self) -> Sequence[int]:
        if not self._step:
            return range(self.size)
        return [row for row, mark in enumerate(self._done) if mark != _DONE]

    def begin_rows(self) -> None:
        """Call before any work on the rows' texts, once a worker has died on this batch."""
        if self.has_crashed:
            scripts.run(self.connection, "begin_rows", self.id, self._step)

    def release(self) -> None:
        if not self.closed:
            scripts.run(self.connection, "release", self.worker, self.lane)

    def turn(self) -> Turn:
        verdict, classify, learn, self.tip = scripts.run(
            self.connection, "turn", self.worker, self.id, self.generation
        )
        if verdict == b"leave":
            raise LeaseLostError
        return Turn(verdict == b"go", classify > 0, learn > 0)

    def failed_rows(self, reasons: Mapping[int, str]) -> list[FailedRow]:
        """The rows at these positions, as they are kept for a retry."""
        if not reasons:
            return []
        texts, labels, ids = self.batch.text_column(), self.batch.labels, self.batch.ids
        metas, rows = self.batch.meta_column(), []
        for row, reason in reasons.items():
            label = labels[row] if labels else None
            rows.append(
                FailedRow(
                    number=self.number + row,
                    action="forget" if texts[row] is None and label is None else self.lane,
                    reason=reason,
                    time=time.time(),
                    id=ids[row] if ids else None,
                    text=texts[row],
                    label=label,
                    meta=metas[row],
                )
            )
        return rows

    def begin_commit(self, tip: bytes = b"", counts: int = 0) -> Commit:
        """For a learn step that writes this many counts, which hold while `tip` ends the log."""
        watched = keys.batch(self.id), keys.state(self.generation), keys.pause(self.model)
        basis = wire.Basis(self.id, self._step, self.generation, tip.decode())
        return Commit(self.connection, basis, watched if counts > _TRANSACTION_COUNTS else ())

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
        step = wire.Step(
            batch=self.id,
            number=self._step,
            rows=0 if reply.inspection else len(rows) - len(reply.failures),
            done="" if last else done.decode(),
            last=last,
            failed=failed.encode(self.failed_rows(keep_failed)),
        )
        while (outcome := send(wire.pack(step), wire.pack(reply))) == b"paused":
            while not self.turn().go:
                time.sleep(0.05)
        if outcome != b"done":
            raise LeaseLostError
        self._step, self._done, self.closed = self._step + 1, done, last
