"""The predictions for pushed texts. They are numbered from 1, and each group has read up to some number."""

from typing import NamedTuple

from nbstream.store import keys, wire
from nbstream.store.connection import Connection
from nbstream.store.scripts import Script

_read_results = Script("read_results")


class Span(NamedTuple):
    read: int
    newest: int


def acknowledge(connection: Connection, model: str, group: str, read: int = 0) -> Span:
    """Note that a group has handled the predictions up to `read`. A new group starts at the oldest kept."""
    return Span(*_read_results(connection, model, group, read) or (0, 0))


def after(
    connection: Connection, model: str, read: int, seconds: float
) -> tuple[int, wire.Reply] | None:
    """Wait for the reply that holds the next prediction. Give the number of its last with it."""
    found = connection.redis.xread({keys.results(model): read}, count=1, block=int(1000 * seconds))
    if not found:
        return None
    [(entry_id, entry)] = found[0][1]
    return int(entry_id.partition(b"-")[0]), wire.unpack_reply(entry[b"predictions"])


def delete_group(connection: Connection, model: str, group: str) -> bool:
    return bool(connection.redis.hdel(keys.result_groups(model), group))


def positions(connection: Connection, model: str) -> list[int]:
    """How far each group has read."""
    return sorted(map(int, connection.redis.hvals(keys.result_groups(model))))
