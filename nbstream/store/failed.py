"""Rows that were accepted and could not be done, kept with their reason."""

from collections.abc import Iterable

from nbstream.rows import text_id
from nbstream.schema import FailedRow
from nbstream.store import keys, scripts
from nbstream.store.connection import Redis
from nbstream.store.ledger import pages


def _field(row: FailedRow) -> str:
    """Fields go by id, so that `commit.lua` can drop a failure that a later row supersedes."""
    if row.action == "unreadable" or (row.action == "classify" and row.id is None):
        return f"{row.action}-row:{row.number}"
    kind = "label" if row.text is None else row.action
    return f"{kind}:{row.id or text_id(row.text or '')}"


def encode(rows: Iterable[FailedRow]) -> list[str]:
    """Fields and values for the hash."""
    return [part for row in rows for part in (_field(row), row.model_dump_json())]


def keep(connection: Redis, model: str, rows: list[FailedRow]) -> None:
    if rows:
        connection.hset(keys.failed(model), items=encode(rows))


def read(connection: Redis, model: str) -> list[FailedRow]:
    """Oldest first."""
    stored = {
        field: row for page in pages(connection, keys.failed(model)) for field, row in page.items()
    }
    rows = map(FailedRow.model_validate_json, stored.values())
    return sorted(rows, key=lambda row: (row.action == "unreadable", row.number))


def discard(connection: Redis, model: str, rows: list[FailedRow]) -> None:
    """Delete these failures, except any that has since failed anew."""
    for first in range(0, len(rows), 1000):
        numbered = [
            part for row in rows[first : first + 1000] for part in (_field(row), row.number)
        ]
        scripts.run(connection, "discard_failed", model, *numbered)
