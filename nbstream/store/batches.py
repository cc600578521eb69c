"""A producer's side of the queues: submit a batch, see how it is doing, and take its replies."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from nbstream.core.errors import ModelError
from nbstream.core.rows import QueueName
from nbstream.store import keys, limits, wire
from nbstream.store.connection import Connection, ServerMemory
from nbstream.store.errors import OutOfMemoryError
from nbstream.store.scripts import Script

_LARGE_BYTES = 50_000
_FRESH_SECONDS = 0.05
_submit = Script("submit")
_submit_if_room = Script("submit", needs_room=True)
_status = Script("status")


class Answer(NamedTuple):
    """What became of a submission.

    If it was accepted, `figure` is the number of live workers. Under pressure, `figure` is at or over
    `limit`: bytes if Redis is "full" or "filling" or a queue is, and otherwise predictions that `group`
    has not read.
    """

    verdict: Literal["accepted", "missing", "lost", "full", "filling", "queued", "unread"]
    figure: int = 0
    limit: int = 0
    group: str = ""


class Status(NamedTuple):
    """`steps` counts the steps that all workers have done, and `deaths` those of workers on this model
    since its last step. `refusal` is why a worker left the model, and `trouble` why one lately died.
    """

    is_known: int
    workers: int
    leases: int
    steps: int
    deaths: int
    is_compiling: int
    is_suspended: int
    is_paused: int
    refusal: str
    trouble: str


def _decoded(reply: Sequence[bytes | int]) -> list[Any]:
    return [part.decode() if isinstance(part, bytes) else part for part in reply]


def _memory_for(connection: Connection, header: wire.Header) -> ServerMemory:
    memory = connection.memory()
    if memory.limit:
        memory = connection.memory(0 if header.growth > _LARGE_BYTES else _FRESH_SECONDS)
    memory.refuse_eviction()
    return memory


def submit(connection: Connection, model: str, header: wire.Header, rows: bytes) -> Answer:
    """Offer a batch once. `rows` is a packed `wire.Batch`."""
    memory = _memory_for(connection, header)
    # Without the figures from `INFO`, only Redis itself can tell when it is full.
    script = _submit if memory.used or header.urgent or not header.growth else _submit_if_room
    arguments = model, wire.pack(header), memory.used, memory.limit
    # Lua hashes and copies each argument, which would be half of Redis's work for a classification.
    if len(rows) > _LARGE_BYTES:
        with suppress(OutOfMemoryError):
            connection.redis.set(keys.batch_rows(header.id), rows, ex=limits.RECEIPT_SECONDS)
            if (answer := Answer(*_decoded(script(connection, *arguments)))).verdict != "lost":
                return answer
    return Answer(*_decoded(script(connection, *arguments, rows)))


def status(connection: Connection, model: str, batch: str = "") -> Status:
    return Status._make(_decoded(_status(connection, model, batch)))


def are_open(
    connection: Connection, model: str, queue: QueueName, through: float = float("inf")
) -> bool:
    """Whether a batch is open that begins at or before the row number `through`."""
    return bool(connection.redis.zcount(keys.open_batches(model, queue), 0, through))


def last_row_number(connection: Connection) -> int:
    return int(connection.redis.hget(keys.totals(), "rows") or 0)


def replies(connection: Connection, batch: str, seconds: float) -> list[wire.Reply] | None:
    """A closed batch's replies, which are then deleted, or None if it is still open after `seconds`."""
    stream = keys.batch_reply(batch)
    after = b"0"
    redis = connection.redis
    while read := redis.xread({stream: after}, block=int(1000 * seconds)):
        entries = read[0][1]
        if b"last" not in entries[-1][1]:
            after = entries[-1][0]
            continue
        # After a failover, the earlier steps may have been done again in other parts.
        if after != b"0":
            entries = redis.xrange(stream)
        found = [wire.unpack_reply(entry.get(b"last") or entry[b"part"]) for _, entry in entries]
        aside = [_take_matrix(connection, batch, reply) for reply in found if reply.matrix_token]
        redis.delete(stream, keys.batch_receipt(batch), *aside)
        return found if entries and b"last" in entries[-1][1] else None
    return None


def _take_matrix(connection: Connection, batch: str, reply: wire.Reply) -> str:
    """Put a large reply's probabilities back in it, and give the key that held them."""
    name = keys.batch_matrix(batch, reply.matrix_token)
    if (matrix := connection.redis.get(name)) is None:
        raise ModelError("Redis lost the batch's predictions; send it again")
    reply.matrix = matrix
    return name


def may_free_memory(connection: Connection, model: str) -> bool:
    """Whether Redis holds something that is soon to go: a change log, or results that are being read."""
    return bool(connection.redis.exists(keys.unread_logs(), keys.result_groups(model)))


def bookmark(connection: Connection, model: str, feed: str) -> str:
    return str((connection.redis.hget(keys.bookmarks(model), feed) or b"").decode())
