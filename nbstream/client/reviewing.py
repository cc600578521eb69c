"""Choose the texts to offer for review."""

from collections.abc import Collection, Mapping
from functools import cache
from itertools import islice

from nbstream.core.labels import is_set, label_fields, label_key, respelled
from nbstream.core.reports import ReviewItem
from nbstream.core.rows import text_id
from nbstream.store import ledger, models, outcomes, remembered, review_list, thresholds
from nbstream.store.connection import Connection
from nbstream.store.models import Model
from nbstream.store.remembered import Remembered

_SAMPLED = 5000
_SPARE = 200  # Other moderators may hold this many.
_UNSURE = 0.9  # Without a threshold, a prediction is unsure below this confidence.

Offer = tuple[str, Remembered, bool]


def _unsure(connection: Connection, model: Model, count: int) -> list[Offer]:
    """Remembered texts that the review list had no room for, the least sure first."""
    stored = thresholds.read(connection, model.generation)

    @cache
    def cut(label: str) -> float:
        has_cut = stored.targets and not is_set(label)
        return round(stored.cuts.of([label_key(label)])[0], 4) if has_cut else _UNSURE

    sampled = islice(remembered.at_random(connection, model.name), _SAMPLED)
    unsure = sorted(
        (own.confidence, identifier)
        for identifier, own in sampled
        if own.confidence < cut(own.label)
    )
    # The sample can hold an earlier copy of a text.
    latest = remembered.find(
        connection, model.name, [identifier for _, identifier in unsure[:count]]
    )
    offers = [(i, own, False) for i, own in latest.items() if own.confidence < cut(own.label)]
    return sorted(offers, key=lambda offer: offer[1].confidence)


def _item(identifier: str, own: Remembered, audit: bool, renamed: Mapping[str, str]) -> ReviewItem:
    return ReviewItem(
        id=identifier,
        text=own.text,
        **label_fields(respelled(own.label, renamed)),
        confidence=own.confidence if own.label else None,
        audit=audit,
        tags=own.notes.tags or {},
        version=text_id(own.text),
    )


def review(
    connection: Connection, model: Model, limit: int, moderator: str, skipped: Collection[str]
) -> list[ReviewItem]:
    """A text that has its label already is left out. A `moderator` gets texts that no other one holds."""
    offers: dict[str, Offer] = {}

    def best(more: list[Offer]) -> list[Offer]:
        for first in range(0, len(more), _SPARE):
            if len(offers) >= limit + _SPARE * bool(moderator):
                break
            part = [offer for offer in more[first : first + _SPARE] if offer[0] not in skipped]
            learned = ledger.entries(connection, model.generation, [offer[0] for offer in part])
            for identifier, own, audit in part:
                if identifier not in learned or learned[identifier].text != own.text:
                    offers.setdefault(identifier, (identifier, own, audit))
        held = (
            review_list.claim(connection, model.name, moderator, list(offers), limit)
            if moderator
            else offers
        )
        return [offer for identifier, offer in offers.items() if identifier in held][:limit]

    if len(chosen := best(review_list.listed(connection, model.name))) < limit:
        chosen = best(_unsure(connection, model, limit + 2 * _SPARE + len(skipped)))
    audits = [
        outcomes.Outcome(own.number, label_key(own.label), own.confidence)
        for _, own, audit in chosen
        if audit and own.label
    ]
    outcomes.note_offered(connection, model.name, audits)
    renamed = (
        model.former_names(models.label_names(connection, model.generation))
        if model.renamed
        else {}
    )
    return [_item(*offer, renamed) for offer in chosen]
