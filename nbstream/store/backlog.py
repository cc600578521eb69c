"""What is still to be done, over all models."""

import logging
from functools import lru_cache

from nbstream.errors import InputError
from nbstream.store import keys
from nbstream.store.connection import Redis

logger = logging.getLogger(__name__)

_PREFIX = keys.inbox("")


def inboxes(connection: Redis, cursor: int = 0) -> tuple[int, list[str]]:
    """One page of the models whose inbox has entries, and the cursor of the next page, or 0."""
    cursor, found = connection.scan(cursor, match=keys.inbox("*"), count=1000, _type="list")
    names = (key.decode(errors="replace").removeprefix(_PREFIX) for key in found)
    return cursor, list(filter(_is_usable, names))


@lru_cache(maxsize=1000)
def _is_usable(name: str) -> bool:
    """Says once why not."""
    try:
        keys.checked_model_name(name)
    except InputError as error:
        logger.warning("An inbox is left unread: %s", error)
        return False
    return True


def has_work(connection: Redis) -> bool:
    """Whether a batch is open or an inbox has entries."""
    cursor, names = inboxes(connection)
    while cursor and not names:
        cursor, names = inboxes(connection, cursor)
    # Inboxes are looked at first, because their entries become batches.
    return bool(names) or any(
        int(size or 0) for size in connection.hmget(keys.totals(), keys.LANES)
    )


def filled(connection: Redis, names: list[str]) -> list[str]:
    """Those of the models whose inbox has entries."""
    if not (names and connection.exists(*map(keys.inbox, names))):
        return []
    return [name for name in names if connection.type(keys.inbox(name)) == b"list"]
