"""The review list: a few classified texts that are worth a label, with or without an id."""

from collections.abc import Sequence

from nbstream.store import keys, limits
from nbstream.store.connection import Connection
from nbstream.store.remembered import Remembered
from nbstream.store.scripts import Script

_offer_review = Script("offer_review")
_claim_review = Script("claim_review")


def listed(connection: Connection, model: str) -> list[tuple[str, Remembered, bool]]:
    """Each text with its id, and whether it was drawn for the audit."""
    return [
        (identifier.decode(), Remembered.decode(entry), bool(audit))
        for identifier, entry, audit in _offer_review(connection, model)
    ]


def perhaps_listed(connection: Connection, model: str, ids: Sequence[str]) -> list[str]:
    """A few of these ids, among them all that are on the list."""
    if len(ids) <= limits.REVIEW_UNSURE + limits.REVIEW_AUDIT:
        return list(ids)
    return list(
        set(map(bytes.decode, connection.redis.hkeys(keys.review(model)))).intersection(ids)
    )


def claim(
    connection: Connection, model: str, moderator: str, ids: Sequence[str], count: int
) -> set[str]:
    """Let a moderator hold the first `count` of these ids that nobody else does, and no others."""
    return set(map(bytes.decode, _claim_review(connection, model, moderator, count, *ids)))
