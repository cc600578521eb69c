"""Texts that were classified and may yet get a label: by their id, or from the review list."""

from collections.abc import Iterator, Sequence
from typing import Self

import msgspec

from nbstream.core.labels import label_key
from nbstream.core.reports import ReviewItem
from nbstream.core.rows import text_id
from nbstream.store import hashes, keys, outcomes
from nbstream.store.connection import Connection
from nbstream.store.scripts import Script

_offer_review = Script("offer_review")


class Remembered(msgspec.Struct, gc=False):
    """`label` is "" if there was no prediction. `is_unlisted` is not stored with the entry:
    it says that only the review list knows the text.
    """

    number: int
    label: str
    confidence: float
    text: str
    is_unlisted: bool = False

    def encode(self) -> str:
        return f"{self.number}\n{self.label}\n{self.confidence:.4f}\n{self.text}"

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        number, label, confidence, text = stored.decode().split("\n", 3)
        return cls(int(number), label, float(confidence), text)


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


def review(connection: Connection, model: str, limit: int) -> list[ReviewItem]:
    items, offered = [], []
    for identifier, entry, audit in _offer_review(connection, model, limit):
        text = Remembered.decode(entry)
        if audit and text.label:
            offered.append(outcomes.Outcome(text.number, label_key(text.label), text.confidence))
        items.append(
            ReviewItem(
                id=identifier.decode(),
                text=text.text,
                label=text.label or None,
                confidence=text.confidence if text.label else None,
                audit=audit,
            )
        )
    outcomes.note_offered(connection, model, offered)
    return items
