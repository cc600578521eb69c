"""Read large hashes: many fields at once, or all of them in pages."""

import secrets
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbstream.store import wire
from nbstream.store.connection import Connection
from nbstream.store.errors import RestartedError
from nbstream.store.limits import NO_LIMIT
from nbstream.store.scripts import Script, as_dict

PAGE_BYTES = 1 << 20
_lookup = Script("lookup")


class TooMuchTextError(Exception):
    """Ask for fewer at once."""


def lookup(
    connection: Connection, name: str, fields: Sequence[str], most_bytes: int = NO_LIMIT
) -> dict[str, bytes]:
    """Those of a hash's `fields` that exist. Only one alone may come to more than `most_bytes`."""
    found = _lookup(connection, name, wire.pack(fields), most_bytes) if fields else []
    if found is None:
        raise TooMuchTextError
    return as_dict(found)


class Cursor(NamedTuple):
    """A place in a scan, and how many fields to ask for next.

    A place means nothing to another server, or after a restart. Both also lose the scripts that were
    loaded, so a script of the scan's own is its `witness`. Unlike `INFO`, that needs no privilege.
    """

    place: int = 0
    fields: int = 100
    witness: str = ""


def next_page(
    connection: Connection, name: str, cursor: Cursor, most_bytes: int
) -> tuple[dict[bytes, bytes], Cursor]:
    """A page of about `most_bytes`, and the cursor after it, whose `place` is 0 at the end."""
    place, page = connection.redis.hscan(name, cursor.place, count=cursor.fields)
    if cursor.place and not connection.redis.script_exists(cursor.witness)[0]:
        raise RestartedError
    if place and not cursor.witness:  # The first page is read again, now that there is a witness.
        witness = connection.redis.script_load(f"return '{secrets.token_hex(8)}'")
        return next_page(connection, name, cursor._replace(witness=witness), most_bytes)
    size = sum(map(len, page.values())) + 100 * len(page)
    fields = (
        max(1, min(4 * cursor.fields, len(page) * most_bytes // size)) if page else cursor.fields
    )
    return page, Cursor(place, fields, cursor.witness)


def pages(connection: Connection, name: str) -> Iterator[dict[bytes, bytes]]:
    """A whole hash. A field can come twice."""
    cursor = Cursor()
    while True:
        page, cursor = next_page(connection, name, cursor, PAGE_BYTES)
        if page:
            yield page
        if not cursor.place:
            return
