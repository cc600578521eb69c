"""Choose the classified texts to remember for a later label: those with an id, and some to review."""

from collections import Counter
from collections.abc import Iterator
from typing import cast

import numpy as np
from msgspec.structs import replace

from nbstream.core.jit import Array
from nbstream.core.labels import label_key
from nbstream.core.notes import NO_NOTES
from nbstream.core.rows import text_id
from nbstream.engine.replica import Replica
from nbstream.model.cuts import predicted_labels, said
from nbstream.model.fairness import Profile
from nbstream.store import blocks, limits, remembered, review_list, trends, wire, writes
from nbstream.store.blocks import Classified
from nbstream.store.remembered import Remembered
from nbstream.store.traffic import Traffic
from nbstream.text.column import Texts

_TRAFFIC_OVERHEAD = 90  # Redis spends about so many bytes on a member of a sorted set.
_PICKS_PER_BATCH = 12
_AUDIT_RATE = 0.05
_LONGEST_TO_REVIEW = 20_000
_SECONDS_PER_CERTAINTY = 6 * 3600  # a certain prediction ranks with a blind guess this much older

_random = np.random.default_rng()


def _predictions(reply: wire.Reply) -> tuple[list[str], Array, Array]:
    """The distinct predictions, and each text's place among them and confidence.

    A set is as sure as its least sure label.
    """
    matrix = reply.probabilities()
    if not (reply.multi_label and reply.classes):
        best, confidences = wire.top_labels(matrix)
        return ["", *reply.classes], best + 1, confidences
    packed = np.packbits(said(matrix, multi_label=True), axis=1)
    _, firsts, places = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    names = predicted_labels(matrix[firsts], reply.classes, multi_label=True)
    return names, places, np.maximum(matrix, 1 - matrix).min(axis=1)


def _with_earlier_tags(replica: Replica, given: Classified) -> Classified:
    """A text that comes again keeps the tags that it does not name, so that erasing by tag finds it."""
    connection, model = replica.connection, replica.model
    usual = set(
        trends.tags(connection, model.name, replica.now() - model.settings.remember_seconds)
    )
    if not (usual or given.notes):
        return given
    notes = list(given.notes) or [NO_NOTES] * len(given.ids)
    lacking = [
        i for i, own in zip(given.ids, notes, strict=True) if i and usual.difference(own.tags or ())
    ]
    known = remembered.latest_tags(connection, model.name, lacking) if lacking else {}
    if not known and len(set(given.ids)) == len(given.ids):
        return given
    for row, (identifier, own) in enumerate(zip(given.ids, notes, strict=True)):
        if identifier and (tags := known.get(identifier, {}) | (own.tags or {})):
            known[identifier], notes[row] = tags, replace(own, tags=tags)
    return given._replace(notes=notes)


def _with_ids(given: Classified, wordless: set[int]) -> Classified:
    """The last text of each id, unless it is blank."""
    blank = {row for row in wordless if not given.texts[row].strip()}
    if all(given.ids) and len(set(given.ids)) == len(given.ids) and not blank:
        return given
    last = {i: row for row, i in enumerate(given.ids) if i and row not in blank}
    rows = sorted(last.values())
    return Classified(
        given.numbers[rows],
        [given.ids[row] for row in rows],
        Texts.of([given.texts[row] for row in rows]),
        given.labels,
        given.places[rows],
        given.confidences[rows],
        [given.notes[row] for row in rows] if given.notes else [],
    )


def _traffic(given: Classified) -> str:
    labels = Counter[str]()
    times = np.bincount(given.places, minlength=len(given.labels))
    for place in np.flatnonzero(times).tolist():
        labels[label_key(given.labels[place])] += times.item(place)
    bands = Profile.of((), given.confidences).bands
    return Traffic(given.numbers.item(0), given.numbers.item(-1), dict(labels), bands).encode()


def _to_review(
    reply: wire.Reply, confidences: Array, wordless: set[int]
) -> tuple[list[int], list[int]]:
    """The rows that are least sure, and those drawn for the audit."""
    drawn = min(_PICKS_PER_BATCH, _random.binomial(reply.size, _AUDIT_RATE))
    audit = _random.choice(reply.size, drawn, replace=False).tolist() if drawn else []
    doubt = confidences.copy()
    doubt[[*wordless, *audit]] = np.inf
    if reply.cuts:  # What is sure needs no review, and all the rest does.
        sure = reply.sure()
        predicted = said(reply.probabilities(), multi_label=reply.multi_label)
        doubt[sure.any(axis=1) & (sure == predicted).all(axis=1)] = np.inf
    most = min(reply.size, limits.REVIEW_UNSURE if reply.cuts else _PICKS_PER_BATCH)
    unsure = np.argpartition(doubt, most - 1)[:most]
    return unsure[doubt[unsure] < np.inf].tolist(), [row for row in audit if row not in wordless]


def _picks(given: Classified, rows: list[int], priorities: Array) -> Iterator[writes.Pick]:
    for row, priority in zip(rows, priorities.tolist(), strict=True):
        if len(text := given.texts[row]) <= _LONGEST_TO_REVIEW:
            label = given.labels[given.places[row]]
            notes = given.notes[row] if given.notes else NO_NOTES
            own = Remembered(
                given.numbers.item(row), label, given.confidences.item(row), text, notes
            )
            yield writes.Pick(
                (given.ids[row] if given.ids else None) or text_id(text), own.encode(), priority
            )


def to_remember(
    replica: Replica, first_row: int, rows: wire.Batch, reply: wire.Reply, wordless: set[int]
) -> writes.ToRemember:
    """`rows` are those of one step, and are numbered from `first_row`."""
    settings = replica.model.settings
    wanted = writes.ToRemember(seconds=settings.remember_seconds, cap=settings.remember_mb * 2**20)
    if limit := replica.connection.memory().limit:
        wanted.cap = min(wanted.cap, limits.REMEMBERED_SHARE * limit)
    if not wanted.seconds:
        return wanted
    numbers = first_row + np.arange(reply.size)
    ids = cast(list[str], rows.ids)
    given = Classified(numbers, ids, rows.texts, *_predictions(reply), rows.notes)
    given = _with_earlier_tags(replica, given) if ids else given
    if ids and (named := _with_ids(given, wordless)).ids:
        wanted.new, wanted.traffic = blocks.pack(named), _traffic(named)
        wanted.new.blocks[-1].size += len(wanted.traffic) + _TRAFFIC_OVERHEAD
        wanted.replacing = review_list.perhaps_listed(
            replica.connection, replica.model.name, named.ids
        )
    unsure, audit = _to_review(reply, given.confidences, wordless)
    recency = replica.now() / _SECONDS_PER_CERTAINTY
    wanted.unsure = list(_picks(given, unsure, recency - given.confidences[unsure].astype(float)))
    wanted.audit = list(_picks(given, audit, numbers[audit]))
    return wanted
