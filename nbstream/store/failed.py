"""Rows that were accepted and could not be done, kept with their reason."""

from collections.abc import Iterable
from itertools import chain

from nbstream.core.reports import FailedRow
from nbstream.core.rows import text_id
from nbstream.store import keys
from nbstream.store.connection import Connection
from nbstream.store.hashes import pages
from nbstream.store.scripts import Script

_DISCARDED_AT_ONCE = 200
_discard = Script("discard_failed")


def _field(row: FailedRow) -> str:
    """Fields go by id, so that `commit.lua` can drop a failure that a later row supersedes."""
    if row.action == "unreadable" or (row.action == "classify" and row.id is None):
        return f"{row.action}-row:{row.number}:{row.time}"
    kind = "label" if row.text is None else row.action
    return f"{kind}:{row.id or text_id(row.text or '')}"


def encode(rows: Iterable[FailedRow]) -> list[str]:
    """Fields and values for the hash."""
    return [part for row in rows for part in (_field(row), row.model_dump_json())]


def keep(connection: Connection, model: str, rows: list[FailedRow]) -> None:
    if rows:
        connection.redis.hset(keys.failed(model), items=encode(rows))


class Failures:
    """A model's failed `rows` as of now, oldest first."""

    def __init__(self, connection: Connection, model: str) -> None:
        self._connection, self._model = connection, model
        stored = dict(
            chain.from_iterable(page.items() for page in pages(connection, keys.failed(model)))
        )
        self._stored = [(item, FailedRow.model_validate_json(item[1])) for item in stored.items()]
        rows = (row for _, row in self._stored)
        self.rows = sorted(rows, key=lambda row: (row.action == "unreadable", row.number))

    def discard(self, *, unreadable_too: bool) -> None:
        """Delete them, except any that has since failed anew."""
        items = [item for item, row in self._stored if unreadable_too or row.action != "unreadable"]
        for first in range(0, len(items), _DISCARDED_AT_ONCE):
            _discard(
                self._connection, self._model, *chain(*items[first : first + _DISCARDED_AT_ONCE])
            )
