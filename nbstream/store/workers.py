"""What workers tell Redis about themselves, and what is still to be done over all models."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from nbstream.store import inboxes, keys
from nbstream.store.connection import Connection
from nbstream.store.errors import OutOfMemoryError
from nbstream.store.scripts import Script

_COMPILING_SECONDS = 120
_sweep = Script("sweep")
_leave = Script("leave")
_end_job = Script("end_job")


class Swept(NamedTuple):
    """`unread_logs` names the generations that some replica has yet to catch up with."""

    has_more: bool
    unread_logs: Sequence[str]


def sweep(connection: Connection, worker: str = "") -> Swept:
    """Beat for `worker`, recover dead workers' batches, and drop some of what has expired."""
    memory = connection.memory()
    has_more, logs = _sweep(connection, worker, int(0 < memory.limit < 2 * memory.used))
    return Swept(bool(has_more), [generation.decode() for generation in logs])


def await_bell(connection: Connection, worker: str, seconds: float) -> bool:
    """Wait for word of a batch, after a claim that found none and listens. Give whether it came."""
    return connection.redis.blpop(keys.bell(worker), seconds) is not None


def end_job(
    connection: Connection, worker: str, *, leaves_work: bool = False, failed: bool = False
) -> None:
    _end_job(connection, worker, int(leaves_work), int(failed))


def leave(connection: Connection, worker: str, cause_of_death: str = "") -> None:
    _leave(connection, worker, cause_of_death)


def note_compiling(connection: Connection, *, is_compiling: bool) -> None:
    if not is_compiling:
        connection.redis.delete(keys.compiling())
        return
    with suppress(OutOfMemoryError):
        connection.redis.set(keys.compiling(), 1, ex=_COMPILING_SECONDS)


def has_work(connection: Connection) -> bool:
    """Whether a batch is open or an inbox has entries."""
    cursor, names = inboxes.scan(connection)
    while cursor and not names:
        cursor, names = inboxes.scan(connection, cursor)
    # Inboxes are looked at first, because their entries become batches.
    return bool(names) or any(
        int(size or 0) for size in connection.redis.hmget(keys.totals(), keys.QUEUES)
    )


def steps_done(connection: Connection) -> int:
    return int(connection.redis.hget(keys.totals(), "steps") or 0)
