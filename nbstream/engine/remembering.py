"""Choose the classified texts to remember for a later label: those with an id, and some to review."""

from collections.abc import Sequence

import numpy as np

from nbstream.core.jit import Array
from nbstream.core.labels import label_key
from nbstream.core.notes import NO_NOTES, Notes
from nbstream.core.rows import text_id
from nbstream.engine.replica import Replica
from nbstream.model.cuts import predicted_labels, said
from nbstream.model.fairness import Profile
from nbstream.store import limits, wire
from nbstream.store.remembered import Remembered
from nbstream.store.traffic import Traffic

_CHUNK_TEXTS = 250
_ENTRY_OVERHEAD = 90  # bytes that Redis spends on a hash field besides its name and value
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
        return [*reply.classes, ""], *wire.top_labels(matrix)
    packed = np.packbits(said(matrix, multi_label=True), axis=1)
    _, firsts, places = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    names = predicted_labels(matrix[firsts], reply.classes, multi_label=True)
    return names, places, np.maximum(matrix, 1 - matrix).min(axis=1)


def to_remember(
    replica: Replica,
    first_row: int,
    texts: Sequence[str],
    ids: Sequence[str | None],
    notes: Sequence[Notes],
    reply: wire.Reply,
    wordless: set[int],
) -> wire.ToRemember:
    settings = replica.model.settings
    wanted = wire.ToRemember(seconds=settings.remember_seconds, cap=settings.remember_mb * 2**20)
    if limit := replica.connection.memory().limit:
        wanted.cap = min(wanted.cap, limits.REMEMBERED_SHARE * limit)
    if not wanted.seconds:
        return wanted
    names, best, confidence = _predictions(reply)
    texts = list(texts) if ids else texts

    def entry(row: int) -> str:
        label = names[best[row]]
        return Remembered(
            first_row + row,
            label,
            confidence.item(row),
            texts[row],
            notes[row] if notes else NO_NOTES,
        ).encode()

    def picks(rows: list[int], *, audit: bool) -> list[wire.Pick]:
        recency = replica.now() / _SECONDS_PER_CERTAINTY
        return [
            wire.Pick(
                id=(ids[row] if ids else None) or text_id(texts[row]),
                entry=entry(row),
                priority=first_row + row if audit else recency - confidence.item(row),
            )
            for row in rows
            if row not in wordless and len(texts[row]) <= _LONGEST_TO_REVIEW
        ]

    latest = {i: row for row, i in enumerate(ids) if i and texts[row].strip()}
    named = list(latest)
    for first in range(0, len(named), _CHUNK_TEXTS):
        chunk = named[first : first + _CHUNK_TEXTS]
        entries = [entry(latest[identifier]) for identifier in chunk]
        size = len("".join(entries + chunk + chunk).encode()) + _ENTRY_OVERHEAD * len(chunk)
        wanted.chunks.append(wire.Chunk(chunk, entries, size, first_row + len(texts) - 1))
    if wanted.chunks:
        rows = list(latest.values())
        keys = np.array([*map(label_key, names)], object)
        profile = Profile.of(keys[best[rows]].tolist(), confidence[rows])
        last = first_row + len(texts) - 1
        wanted.traffic = Traffic(first_row, last, dict(profile.labels), profile.bands).encode()
        wanted.chunks[0].size += len(wanted.traffic) + _ENTRY_OVERHEAD

    drawn = min(_PICKS_PER_BATCH, _random.binomial(len(texts), _AUDIT_RATE))
    audit = _random.choice(len(texts), drawn, replace=False).tolist() if drawn else []
    doubt = confidence.copy()
    doubt[[*wordless, *audit]] = np.inf
    if reply.cuts:  # What is sure needs no review, and all the rest does.
        sure = reply.sure()
        doubt[
            sure.any(axis=1)
            & (sure == said(reply.probabilities(), multi_label=reply.multi_label)).all(axis=1)
        ] = np.inf
    most = min(len(texts), limits.REVIEW_UNSURE if reply.cuts else _PICKS_PER_BATCH)
    unsure = np.argpartition(doubt, most - 1)[:most]
    wanted.audit = picks(audit, audit=True)
    wanted.unsure = picks(unsure[doubt[unsure] < np.inf].tolist(), audit=False)
    return wanted
