"""Classify a batch."""

from collections.abc import Callable, Sequence

import numpy as np

from nbstream.engine.inspecting import inspect
from nbstream.engine.remembering import to_remember
from nbstream.engine.replica import Replica
from nbstream.engine.steps import Rows, work_through
from nbstream.engine.tallying import tallies
from nbstream.model.clues import Tags
from nbstream.store import models, wire, writes
from nbstream.store.lease import Lease

NO_WORDS = "the text has no words"
TOO_FEW_LABELS = "the model has learned fewer than two labels"


def predict(
    replica: Replica, texts: Sequence[str], tags: Sequence[Tags], *, explain: bool
) -> wire.Reply:
    classifier = replica.classifier
    features = classifier.features(texts)
    empty = np.flatnonzero(features.words == 0).tolist()
    reply = wire.Reply(
        size=len(texts),
        reasons=dict.fromkeys(empty, NO_WORDS),
        multi_label=classifier.settings.multi_label,
    )
    if len(classifier.labels) < 2:
        why = (
            TOO_FEW_LABELS
            if replica.labels
            else models.nothing_learned(replica.connection, replica.model.name)
        )
        reply.reasons = dict.fromkeys(range(len(texts)), why) | reply.reasons
        return reply
    matrix = classifier.probabilities(features, tags).astype("<f4", copy=False)
    matrix[empty] = 0
    reply.classes = [replica.labels[label].name for label in classifier.classes]
    reply.cuts = replica.fit.cuts.of(classifier.classes) if replica.fit.targets else []
    reply.matrix = matrix.tobytes()
    for text, explanation in enumerate(classifier.explain(features, tags) if explain else ()):
        for side in ("label", "against"):
            explanation[side] = explanation[side] and replica.labels[explanation[side]].name
        reply.explanations.append(None if text in reply.reasons else explanation)
    return reply


def classify_batch(lease: Lease, find_replica: Callable[[], Replica]) -> None:
    def attempt(rows: Rows, last: bool) -> None:
        replica, batch = find_replica(), lease.batch
        replica.catch_up(lease.tip)
        lease.begin_rows()
        chosen = slice(rows[0], rows[-1] + 1) if rows else slice(0)  # They are consecutive.
        texts, ids = batch.texts[chosen], batch.ids[chosen]
        notes = batch.each_notes()[chosen] if batch.notes else []
        tags = wire.tags_in(notes)
        wanted = writes.ToRemember(seconds=replica.model.settings.remember_seconds)
        if batch.inspect:
            reply = wire.Reply(inspection=inspect(replica, texts, batch.inspect).model_dump_json())
        else:
            reply = predict(replica, texts, tags, explain=batch.explain)
            if rows and (ids or not batch.explain):
                wordless = {row for row, reason in reply.reasons.items() if reason == NO_WORDS}
                own = wire.Batch(texts, ids=ids, notes=notes)
                wanted = to_remember(replica, lease.first_row + rows[0], own, reply, wordless)
                counted = np.full(len(rows), bool(ids) or not lease.awaited)
                if lease.awaited and not all(ids):
                    counted = np.array(ids, object).astype(bool)
                wanted.tallies = tallies(replica, reply, notes, counted)
        if not lease.awaited:
            reply.ids, reply.tags = ids, tags
            reply.metas = wire.encode_metas(wire.decode_metas(batch.metas)[chosen])
        lease.answer(rows, reply, wanted, keep_failed={}, last=last)

    def give_up(rows: Rows, reason: str, last: bool) -> None:
        failures = dict.fromkeys(rows, reason)
        reply = wire.Reply(
            failures, size=len(rows), reasons=dict.fromkeys(range(len(rows)), reason)
        )
        kept = {} if lease.batch.inspect else failures
        lease.answer(rows, reply, writes.ToRemember(), keep_failed=kept, last=last)

    work_through(lease, lambda rows: [rows], attempt, give_up)
