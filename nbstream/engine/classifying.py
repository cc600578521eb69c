"""Classify a batch."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from redis import OutOfMemoryError

from nbstream.engine.inspecting import inspect
from nbstream.engine.keeping import texts_to_keep
from nbstream.engine.replica import Replica
from nbstream.engine.steps import Rows, work_through
from nbstream.store import keys, scripts, wire
from nbstream.store.lease import Lease
from nbstream.store.limits import REPLY_SECONDS

_LARGE_BYTES = 200_000
NO_WORDS = "the text has no words"
TOO_FEW_LABELS = "the model has learned fewer than two labels"


def predict(replica: Replica, texts: Sequence[str], *, explain: bool) -> wire.Reply:
    classifier = replica.classifier
    features = classifier.features(texts)
    empty = np.flatnonzero(features.words == 0).tolist()
    reply = wire.Reply(size=len(texts), reasons=dict.fromkeys(empty, NO_WORDS))
    if len(classifier.labels) < 2:
        reply.reasons = dict.fromkeys(range(len(texts)), TOO_FEW_LABELS) | reply.reasons
        return reply
    matrix = classifier.probabilities(features).astype("<f4", copy=False)
    matrix[empty] = 0
    reply.classes = [replica.labels[label].name for label in classifier.labels]
    reply.matrix = matrix.tobytes()
    for text, explanation in enumerate(classifier.explain(features) if explain else ()):
        explanation["against"] = replica.labels[explanation["against"]].name
        reply.explanations.append(None if text in reply.reasons else explanation)
    return reply


def _set_matrix_aside(lease: Lease, reply: wire.Reply) -> None:
    """Lua hashes and copies each argument, which for many labels would be most of Redis's work."""
    if len(reply.matrix) > _LARGE_BYTES:
        token = secrets.token_hex(4)
        with suppress(OutOfMemoryError):
            lease.connection.set(keys.batch_matrix(lease.id, token), reply.matrix, ex=REPLY_SECONDS)
            reply.matrix, reply.matrix_token = b"", token


def classify_batch(lease: Lease, find_replica: Callable[[], Replica]) -> None:
    def answering(keep: wire.Keep) -> Callable[[bytes, bytes], bytes]:
        return lambda *first: scripts.run(lease.connection, "answer", *first, wire.pack(keep))

    def attempt(rows: Rows, last: bool) -> None:
        replica, batch = find_replica(), lease.batch
        replica.catch_up(lease.tip)
        lease.begin_rows()
        chosen = slice(rows[0], rows[-1] + 1) if rows else slice(0)  # a step's rows are consecutive
        texts, ids, keep = batch.texts[chosen], batch.ids[chosen], wire.Keep()
        if batch.inspect:
            reply = wire.Reply(inspection=inspect(replica, texts, batch.inspect).model_dump_json())
        else:
            reply = predict(replica, texts, explain=batch.explain)
            if rows and (ids or not batch.explain):
                wordless = {row for row, reason in reply.reasons.items() if reason == NO_WORDS}
                first = lease.number + rows[0]
                keep = texts_to_keep(replica, first, texts, ids, reply, wordless)
        if lease.awaited:
            _set_matrix_aside(lease, reply)
        else:
            reply.ids = ids
            reply.metas = wire.encode_metas(wire.decode_metas(batch.metas)[chosen])
        lease.record(rows, reply, answering(keep), keep_failed={}, last=last)

    def give_up(rows: Rows, reason: str, last: bool) -> None:
        failures = dict.fromkeys(rows, reason)
        reply = wire.Reply(
            failures, size=len(rows), reasons=dict.fromkeys(range(len(rows)), reason)
        )
        kept = {} if lease.batch.inspect else failures
        lease.record(rows, reply, answering(wire.Keep()), keep_failed=kept, last=last)

    work_through(lease, lambda rows: [rows], attempt, give_up)
