"""Texts that were classified and may yet get a label: by their id, or from the review list."""

from collections.abc import Iterator, Sequence
from typing import Self

import msgspec

from nbstream.core.notes import NO_NOTES, Notes
from nbstream.core.rows import text_id
from nbstream.store import hashes, keys
from nbstream.store.connection import Connection
from nbstream.store.scripts import Script

_offer_review = Script("offer_review")
_claim_review = Script("claim_review")
_decode_notes = msgspec.json.Decoder(Notes).decode


class Remembered(msgspec.Struct, gc=False):
    """`label` is "" if there was no prediction. `is_unlisted` is not stored with the entry:
    it says that only the review list knows the text.
    """

    number: int
    label: str
    confidence: float
    text: str
    notes: Notes = NO_NOTES
    is_unlisted: bool = False

    def encode(self) -> str:
        notes = "" if self.notes is NO_NOTES else " " + msgspec.json.encode(self.notes).decode()
        return f"{self.number}\n{self.label}\n{self.confidence:.4f}{notes}\n{self.text}"

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        number, label, rest, text = stored.decode().split("\n", 3)
        confidence, _, notes = rest.partition(" ")
        return cls(
            int(number), label, float(confidence), text, _decode_notes(notes) if notes else NO_NOTES
        )


def find(
    connection: Connection, model: str, ids: Sequence[str], before: int, most_bytes: int
) -> dict[str, Remembered]:
    """The texts that these ids named at row number `before`. A text's hash always names it."""
    found: dict[str, Remembered] = {}
    for name in (keys.review, keys.superseded, keys.remembered):
        for identifier, entry in hashes.lookup(connection, name(model), ids, most_bytes).items():
            text = Remembered.decode(entry)
            text.is_unlisted = name is keys.review
            if text.number < before or identifier == text_id(text.text):
                found[identifier] = text
    return found


def pages(connection: Connection, model: str) -> Iterator[dict[str, Remembered]]:
    """All remembered texts, with those of the review list. One can come twice."""
    for name in (keys.review, keys.superseded, keys.remembered):
        for page in hashes.pages(connection, name(model)):
            yield {
                identifier.decode(): Remembered.decode(entry) for identifier, entry in page.items()
            }


def sample(connection: Connection, model: str, count: int) -> dict[str, Remembered]:
    flat = connection.redis.hrandfield(keys.remembered(model), count, withvalues=True)
    return {
        identifier.decode(): Remembered.decode(entry)
        for identifier, entry in zip(flat[::2], flat[1::2], strict=True)
    }


def review_list(connection: Connection, model: str) -> list[tuple[str, Remembered, bool]]:
    """Each text with its id, and whether it was drawn for the audit."""
    return [
        (identifier.decode(), Remembered.decode(entry), bool(audit))
        for identifier, entry, audit in _offer_review(connection, model)
    ]


def claim(
    connection: Connection, model: str, moderator: str, ids: Sequence[str], count: int
) -> set[str]:
    """Let a moderator hold the first `count` of these ids that nobody else does, in the place of
    any others.
    """
    return {
        identifier.decode()
        for identifier in _claim_review(connection, model, moderator, count, *ids)
    }
