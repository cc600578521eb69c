"""The ledger, which holds every learned text under its id. Only a `Commit` writes it."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import msgspec

from nbstream.core.errors import UnavailableError
from nbstream.core.notes import NO_NOTES, Notes
from nbstream.core.settings import Settings
from nbstream.store import hashes, keys
from nbstream.store.connection import Connection
from nbstream.store.limits import NO_LIMIT
from nbstream.store.models import Model
from nbstream.store.scripts import Script
from nbstream.text.column import Texts

LATEST_KEPT = 5000

_pause = Script("pause")


class Past(msgspec.Struct, omit_defaults=True, gc=False):
    """A label that a later one overwrote, as it is spelled. It has a `text` if the next label's differs."""

    label: str
    notes: Notes = NO_NOTES
    at: float = 0
    text: str | None = None
    chosen: bool = False
    predicted: str = ""


class Entry(msgspec.Struct, omit_defaults=True, gc=False):
    """A learned text, with the number of the row that last taught it and its label's key.

    If the label came late, `predicted` is the key of the label that the model had given, and `chosen`
    says that the text was picked for labelling by what it is. `first` is the number of the row that the
    text came with, if that is an earlier one. The label was given `at` a time, over those in `history`.
    """

    number: int = 0
    label: str = ""
    text: str = ""
    notes: Notes = NO_NOTES
    at: float = 0
    chosen: bool = False
    predicted: str = ""
    first: int = 0
    history: tuple[Past, ...] = ()

    @property
    def arrival(self) -> int:
        """The text's place in the stream, and the number that its outcome is kept under."""
        return self.first or self.number

    @property
    def provenance(self) -> tuple[object, ...]:
        return self.notes, self.at, self.predicted, self.history

    def labellings(self) -> "tuple[Past | Entry, ...]":
        """Every label that the text has had, oldest first."""
        return *self.history, self

    def encode(self) -> str:
        """Three lines: the number and, after a space, the other fields as JSON; the label; the text."""
        rest = Entry(
            0, "", "", self.notes, self.at, self.chosen, self.predicted, self.first, self.history
        )
        return f"{self.number} {_encode_json(rest).decode()}\n{self.label}\n{self.text}"

    @staticmethod
    def decode(stored: bytes) -> "Entry":
        head, label, text = stored.decode().split("\n", 2)
        number, _, rest = head.partition(" ")
        entry = _decode_rest(rest or "{}")
        entry.number, entry.label, entry.text = int(number), label, text
        return entry


_encode_json, _decode_rest = msgspec.json.Encoder().encode, msgspec.json.Decoder(Entry).decode


def tags_of(entries: Iterable[Entry], settings: Settings) -> list[dict[str, str] | None]:
    """Each entry's tags, if any of them count as clues."""
    return [entry.notes.tags for entry in entries] if settings.clues else []


def decode_page(page: Mapping[bytes, bytes]) -> dict[str, Entry]:
    return {identifier.decode(): Entry.decode(entry) for identifier, entry in page.items()}


def size(connection: Connection, generation: str) -> int:
    return int(connection.redis.hlen(keys.ledger(generation)))


def size_by_age(connection: Connection, generation: str) -> int:
    """How many texts a model with `keep_last` has listed by their age."""
    return int(connection.redis.zcard(keys.recent(generation)))


def entries(
    connection: Connection, generation: str, ids: Sequence[str], most_bytes: int = NO_LIMIT
) -> dict[str, Entry]:
    stored = hashes.lookup(connection, keys.ledger(generation), ids, most_bytes)
    return {identifier: Entry.decode(entry) for identifier, entry in stored.items()}


def oldest_ids(connection: Connection, generation: str, count: int) -> list[str]:
    """For a model with `keep_last`, in order."""
    # ZRANGE takes an end of -1 for "all of them".
    found = connection.redis.zrange(keys.recent(generation), 0, count - 1) if count > 0 else []
    return [identifier.decode() for identifier in found]


def latest(connection: Connection, generation: str, count: int) -> list[Entry]:
    """The latest texts that were not chosen, oldest first."""
    ids = connection.redis.zrange(keys.latest(generation), -count, -1)
    stored = connection.redis.hmget(keys.ledger(generation), ids) if ids else []
    return [Entry.decode(entry) for entry in stored if entry]


def sample(connection: Connection, generation: str, count: int) -> list[Entry]:
    """A uniform sample without repeats."""
    flat = connection.redis.hrandfield(keys.ledger(generation), count, withvalues=True)
    return sorted(map(Entry.decode, flat[1::2]), key=lambda entry: entry.number)


def pages(connection: Connection, generation: str) -> Iterator[dict[str, Entry]]:
    """All entries. One can come twice."""
    return map(decode_page, hashes.pages(connection, keys.ledger(generation)))


def labelled_texts(connection: Connection, generation: str) -> Iterator[tuple[Texts, list[str]]]:
    """All texts and their labels, in pages, without the cost of making each entry. No id comes twice."""
    seen: set[bytes] = set()
    for page in hashes.pages(connection, keys.ledger(generation)):
        for identifier in seen.intersection(page):
            del page[identifier]
        seen.update(page)
        if page:
            _, labels, texts = zip(*[entry.split(b"\n", 2) for entry in page.values()], strict=True)
            yield Texts.of_bytes(texts), list(map(bytes.decode, labels))


@contextmanager
def paused(connection: Connection, model: Model) -> Iterator[Callable[[], None]]:
    """Hold the model's commits back. Gives a function to call every few seconds to keep holding."""
    token = secrets.token_hex(8)

    def hold() -> None:
        while not _pause(connection, model.name, token, 1):
            time.sleep(0.05)

    hold()
    try:
        tip = connection.redis.hget(keys.state(model.generation), "tip")
        yield hold
        if tip is None or connection.redis.hget(keys.state(model.generation), "tip") != tip:
            raise UnavailableError(f"model {model.name!r} changed while it was read; try again")
    finally:
        _pause(connection, model.name, token, 0)
