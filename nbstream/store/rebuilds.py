"""A rebuild fills a hidden generation while the old one serves, and then takes its place.

Its texts come from the old ledger or, for an import, from a staged one. Each commit to the old
generation meanwhile notes its ids, which the rebuild is then behind on.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from nbstream.core.settings import Settings
from nbstream.store import hashes, keys, ledger, models, wire, writes
from nbstream.store.connection import Connection
from nbstream.store.hashes import Cursor
from nbstream.store.ledger import Entry
from nbstream.store.models import Model
from nbstream.store.scripts import Script

_begin, _stage = Script("begin_rebuild"), Script("stage")
_abandon, _switch = Script("abandon_rebuild"), Script("switch")


class Begun(NamedTuple):
    """`first_row` is the first of the row numbers that an import's texts may have."""

    verdict: Literal["begun", "busy", "occupied"]
    generation: str
    first_row: int = 0


class Rebuild(NamedTuple):
    """`batch` is the one that copies next, and is empty while an import is still being sent."""

    generation: str
    batch: str
    is_import: bool
    cursor: Cursor
    is_copied: bool


def begin(
    connection: Connection,
    model: Model,
    settings: Settings,
    renamed: Mapping[str, str],
    *importing: int,
) -> Begun:
    """For an import, also give the number of texts, and whether they may replace the model's own."""
    generation = models.new_generation(model.name)
    record = models.encode_record(settings, renamed=renamed)
    verdict, *first_row = _begin(
        connection, model.name, model.generation, generation, record, *map(int, importing)
    )
    return Begun(verdict.decode(), generation, *first_row)


def stage(
    connection: Connection, model: str, generation: str, entries: Mapping[str, Entry]
) -> bool:
    """Send some of an import's texts or, with none, end the sending. False if it has been given up."""
    flat = (part for identifier, entry in entries.items() for part in (identifier, entry.encode()))
    return bool(_stage(connection, model, generation, *flat))


def current(connection: Connection, model: str) -> Rebuild | None:
    fields = "generation", "batch", "first_row", "cursor"
    generation, batch, first_row, stored = connection.redis.hmget(keys.rebuild(model), fields)
    if not generation:
        return None
    cursor = Cursor(*json.loads(stored or b"[]"))
    return Rebuild(
        generation.decode(),
        (batch or b"").decode(),
        bool(first_row),
        cursor,
        bool(stored) and not cursor.place,
    )


def failure(connection: Connection, model: str, generation: str) -> str | None:
    """Why a rebuild was given up, if it was."""
    reason = connection.redis.hget(keys.rebuild_failure(model), generation)
    return None if reason is None else reason.decode()


def next_page(
    connection: Connection, model: Model, rebuild: Rebuild, most_bytes: int
) -> tuple[dict[str, Entry], Cursor]:
    """The next texts to copy for `model`, which is the generation that serves."""
    name = keys.rebuild_staged(model.name) if rebuild.is_import else keys.ledger(model.generation)
    page, cursor = hashes.next_page(connection, name, rebuild.cursor, most_bytes)
    return ledger.decode_page(page), cursor


def behind(connection: Connection, model: str, count: int) -> list[str]:
    """Some of the ids that have changed since they were copied."""
    return [
        identifier.decode()
        for identifier in connection.redis.srandmember(keys.rebuild_behind(model), count)
    ]


def noting_copied(model: str, cursor: Cursor) -> list[writes.Command]:
    return [("HSET", keys.rebuild(model), ["cursor", json.dumps(cursor)])]


def noting_caught_up(model: str, ids: Sequence[str]) -> list[writes.Command]:
    return [("SREM", keys.rebuild_behind(model), ids)]


def switch(connection: Connection, expected: writes.CommitPrecondition, settings: Settings) -> None:
    _switch(connection, wire.pack(expected), settings.remember_seconds)


def abandon(connection: Connection, model: str, generation: str, reason: str) -> None:
    _abandon(connection, model, generation, reason)
