"""Read the ledger and the counts. Only a `Commit` writes them."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import msgspec

from nbstream.errors import UnavailableError
from nbstream.store import keys, scripts, wire
from nbstream.store.connection import Redis, on_one_server
from nbstream.store.models import Model

LATEST_KEPT = 5000

_PAUSE_MILLISECONDS = 10_000
_PAGE_BYTES = 1 << 20


class _Notes(msgspec.Struct, omit_defaults=True, gc=False):
    chosen: bool = False
    predicted: str = ""
    outcome: int = 0


_decode_notes = msgspec.json.Decoder(_Notes).decode


class Entry(msgspec.Struct, array_like=True, gc=False):
    """A learned text, with the number of the row that taught it and its label's key.

    If the label came late, `predicted` is the key of the label that the model had given, and `chosen`
    says that the text was picked for labelling by what it is. `outcome` is the number that the text's
    outcome is kept under, if that is not `number`.
    """

    number: int
    label: str
    text: str
    chosen: bool = False
    predicted: str = ""
    outcome: int = 0

    def encode(self) -> str:
        """Three lines: the number, with any notes as JSON after a space; the label; the text."""
        if not (self.chosen or self.predicted or self.outcome):
            return f"{self.number}\n{self.label}\n{self.text}"
        notes = msgspec.json.encode(_Notes(self.chosen, self.predicted, self.outcome)).decode()
        return f"{self.number} {notes}\n{self.label}\n{self.text}"

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        head, label, text = stored.decode().split("\n", 2)
        number, _, notes = head.partition(" ")
        more = msgspec.structs.astuple(_decode_notes(notes)) if notes else ()
        return cls(int(number), label, text, *more)


class TooMuchTextError(Exception):
    """Ask for fewer at once."""


def lookup(
    connection: Redis, name: str, fields: Sequence[str], most_bytes: int = 1 << 40
) -> dict[str, bytes]:
    """Those of a hash's `fields` that exist. Only one alone may come to more than `most_bytes`."""
    found = scripts.run(connection, "lookup", name, wire.pack(fields), most_bytes) if fields else []
    if found is None:
        raise TooMuchTextError
    return scripts.as_dict(found)


def entries(
    connection: Redis, generation: str, ids: Sequence[str], most_bytes: int
) -> dict[str, Entry]:
    stored = lookup(connection, keys.ledger(generation), ids, most_bytes)
    return {identifier: Entry.decode(entry) for identifier, entry in stored.items()}


def oldest(
    connection: Redis, generation: str, count: int, most_bytes: int
) -> tuple[int, dict[str, Entry]]:
    """For a model with `keep_last`: the ledger's size, and its oldest entries in order."""
    # ZRANGE takes an end of -1 for "all of them".
    found = connection.zrange(keys.recent(generation), 0, count - 1) if count else []
    ids = [identifier.decode() for identifier in found]
    return connection.hlen(keys.ledger(generation)), entries(
        connection, generation, ids, most_bytes
    )


def latest(connection: Redis, generation: str, count: int) -> list[tuple[int, Entry]]:
    """The latest texts that were not chosen, oldest first, each with the row number it came under."""
    listed = connection.zrange(keys.latest(generation), -count, -1, withscores=True)
    stored = connection.hmget(keys.ledger(generation), [i for i, _ in listed]) if listed else []
    return [
        (int(n), Entry.decode(entry)) for (_, n), entry in zip(listed, stored, strict=True) if entry
    ]


def sample(connection: Redis, generation: str, count: int) -> list[Entry]:
    """A uniform sample without repeats."""
    flat = connection.hrandfield(keys.ledger(generation), count, withvalues=True)
    return sorted(map(Entry.decode, flat[1::2]), key=lambda entry: entry.number)


def pages(connection: Redis, name: str) -> Iterator[dict[bytes, bytes]]:
    """A hash in pages of about a megabyte. A field can come twice. Use it `on_one_server`."""
    cursor, count = 0, 100
    while True:
        cursor, page = connection.hscan(name, cursor, count=count)
        if page:
            yield page
            size = sum(map(len, page.values())) + 100 * len(page)
            count = max(1, min(4 * count, len(page) * _PAGE_BYTES // size))
        if not cursor:
            return


@contextmanager
def paused(connection: Redis, model: Model) -> Iterator[Callable[[], None]]:
    """Hold the model's commits back. Gives a function to call every few seconds to keep holding."""
    token = secrets.token_hex(8)

    def hold() -> None:
        while not scripts.run(connection, "pause", model.name, token, _PAUSE_MILLISECONDS):
            time.sleep(0.05)

    hold()
    try:
        tip = connection.hget(keys.state(model.generation), "tip")
        with on_one_server(connection):
            yield hold
        if tip is None or connection.hget(keys.state(model.generation), "tip") != tip:
            raise UnavailableError(f"model {model.name!r} changed while it was read; try again")
    finally:
        scripts.run(connection, "pause", model.name, token, 0)
