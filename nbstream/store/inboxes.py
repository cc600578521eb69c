"""The lists onto which other programs push rows."""

import logging
from collections.abc import Iterable, Sequence
from functools import lru_cache

from nbstream.core.errors import InputError
from nbstream.core.names import checked_model_name
from nbstream.core.reports import FailedRow
from nbstream.store import failed, keys, wire
from nbstream.store.connection import Connection
from nbstream.store.scripts import Script

logger = logging.getLogger(__name__)

_KEYS_AT_ONCE = 5000
_peek, _take = Script("peek_inbox"), Script("take_inbox")


def scan(connection: Connection, cursor: int = 0) -> tuple[int, list[str]]:
    """The cursor of the next page, or 0, and one page of the models whose inbox has entries."""
    cursor, found = connection.redis.scan(cursor, keys.inbox("*"), _KEYS_AT_ONCE, _type="list")
    names = (key.decode(errors="replace").removeprefix(keys.inbox("")) for key in found)
    return cursor, list(filter(_is_usable, names))


@lru_cache(maxsize=1000)
def _is_usable(name: str) -> bool:
    """Whether it can name a model. If not, the reason is logged once."""
    try:
        checked_model_name(name)
    except InputError as error:
        logger.warning("An inbox is left unread: %s", error)
        return False
    return True


def filled(connection: Connection, names: Sequence[str]) -> list[str]:
    """Those of the models whose inbox has entries. If none has, finding that out is one command."""
    if not (names and connection.redis.exists(*map(keys.inbox, names))):
        return []
    if len(names) == 1:
        return list(names) if connection.redis.type(keys.inbox(names[0])) == b"list" else []
    return filled(connection, names[: len(names) // 2]) + filled(
        connection, names[len(names) // 2 :]
    )


def peek(connection: Connection, model: str, count: int) -> tuple[int, list[bytes]]:
    """How many entries were ever taken, and the oldest that are left, or none if there is no room."""
    memory = connection.memory(0) if connection.memory().limit else connection.memory()
    taken, entries = _peek(connection, model, count, memory.used, memory.limit)
    return taken, entries


def take(
    connection: Connection,
    model: str,
    peeked: tuple[int, list[bytes]],
    batches: Iterable[tuple[wire.Header, bytes]],
    failures: Iterable[FailedRow],
) -> bool:
    """Replace what was `peeked` with batches and failed rows, unless another worker was first."""
    packed = [part for header, rows in batches for part in (wire.pack(header), rows)]
    return bool(
        _take(
            connection,
            model,
            peeked[0],
            len(peeked[1]),
            wire.pack(failed.encode(failures)),
            *packed,
        )
    )
