"""All the code that reads earlier stored formats.

`upgrade` changes what it can in place, at once. Counts that an earlier tokeniser made are replaced by a
rebuild, which the workers do while the model serves.
"""

import json
from contextlib import suppress
from itertools import accumulate, pairwise, product

import msgspec
import numpy as np

from nbstream.core.errors import ModelError
from nbstream.core.settings import Settings
from nbstream.model.rolling import UNNAMED
from nbstream.store import hashes, keys, models, rebuilds, wire, writes
from nbstream.store.connection import Connection
from nbstream.store.errors import OutOfMemoryError
from nbstream.store.limits import FORMAT_VERSION
from nbstream.store.outcomes import Outcome
from nbstream.store.remembered import Remembered
from nbstream.store.scripts import Script
from nbstream.text.column import Texts
from nbstream.text.version import TOKENISER_VERSION

_UPGRADED = f"upgraded:{FORMAT_VERSION}:{TOKENISER_VERSION}"
_OLD_QUEUES = [f"nbstream:waiting:{queue}" for queue in keys.QUEUES]
_OLD_IMPORT_MARK = "~"  # An import of format 1 was built under a name with this in it.
_CHUNKS_AT_ONCE = 40
_old_batches = Script("migrations/batches_of_format_1")
_old_remembered = Script("migrations/remembered_of_format_1")
_old_model = Script("migrations/model_of_format_1")


class _OldBatch(msgspec.Struct):
    """Its texts are one string, with their lengths in characters."""

    texts: tuple[str, bytes]
    textless: list[int] = []


def unpack_batch_of_format_1(packed: bytes) -> wire.Batch:
    """A row without a text gave its label to the text with its id or, if it had none, forgot that."""
    old = msgspec.msgpack.decode(packed, type=_OldBatch)
    joined, lengths = old.texts
    bounds = accumulate(np.frombuffer(lengths, "<u4").tolist(), initial=0)
    texts = Texts.of([joined[start:end] for start, end in pairwise(bounds)])
    batch = wire.unpack_batch(wire.pack(msgspec.msgpack.decode(packed) | {"texts": texts}))
    for place in old.textless:
        batch.actions[place] = "label" if batch.labels and batch.labels[place] else "forget"
    return batch


def without_pairs(counts: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """Format 1 kept pairs among the words. They stay there until the rebuild, but are not kept up."""
    return {name: count for name, count in counts.items() if b" " not in name}


def _outcomes(
    holdout: list[bytes], history: list[bytes], scored: int, correct: int
) -> list[Outcome]:
    """Format 1 kept the labels of one window of outcomes and, further back, only running totals."""
    pairs = [outcome.decode().split("\n") for outcome in holdout]
    marks = [(float(time), int(n), int(right)) for time, n, right in map(bytes.split, history)]
    first = scored - len(pairs)
    right_before = correct - sum(a == b for a, b in pairs)
    older = [mark for mark in marks if mark[1] < first]
    if len(marks) > 1 and 2 * marks[0][1] == marks[1][1]:
        older.insert(0, (0, 0, 0))
    found = []
    for (_, start, before), (_, end, after) in pairwise([*older, (0, first, right_before)]):
        size, right = end - start, after - before
        # The right answers are spread evenly over the stretch between two totals.
        hits = ((place + 1) * right // size > place * right // size for place in range(size))
        found += [(UNNAMED, UNNAMED if hit else 2 * UNNAMED) for hit in hits]
    found += [(actual, predicted) for actual, predicted in pairs]
    outcomes, time = [], marks[-1][0] if marks else 0.0
    times = {n: time for time, n, _ in marks}
    for age, (actual, predicted) in enumerate(reversed(found)):
        time = times.get(scored - age, time)
        outcomes.append(Outcome(-1 - age, predicted, actual=actual, time=time))
    return outcomes


def _upgrade_model(connection: Connection, name: str, generation: str) -> None:
    redis, state = connection.redis, keys.state(generation)
    stored, *totals = redis.hmget(state, "record", "scored", "correct")
    if not stored or (record := json.loads(stored))["format"] != 1:
        return
    scored, correct = (int(total or 0) for total in totals)
    holdout, history = (
        redis.lrange(f"nbstream:model:{generation}:{own}", 0, -1) for own in ("holdout", "history")
    )
    outcomes = _outcomes(holdout, history, scored, correct)
    settings = Settings(**record["settings"])
    numbered = [part for outcome in outcomes for part in (outcome.number, outcome.encode())]
    upgraded = models.encode_record(settings, record["tokeniser"])
    _old_model(
        connection,
        name,
        generation,
        upgraded,
        settings.remember_seconds,
        scored - len(outcomes),
        *numbered,
    )


def _chunk(stored: bytes) -> tuple[float, int, list[str]]:
    """When a chunk of remembered texts expires, its last row number, and its ids."""
    expires, _, last, ids = msgspec.msgpack.decode(b"\x94" + stored)  # It is four values in a row.
    return expires, last, ids


def _move_remembered(connection: Connection, model: str, chunks: list[bytes]) -> None:
    """Format 1 had a hash field for each remembered text, and listed their ids in chunks."""
    from nbstream.store import blocks  # This loads Numba, which producers otherwise never need.

    listed = list(map(_chunk, chunks))
    ids = [identifier for _, _, own in listed for identifier in own]
    names = [f"nbstream:model:{model}:{name}" for name in ("remembered", "superseded")]
    stored = {name: hashes.lookup(connection, name, ids) for name in names}
    moved: dict[str, list[str]] = {name: [] for name in names}
    texts, firsts, expiries = list[tuple[str, Remembered]](), [], []
    for expires, last, own_ids in listed:
        found = []
        for name, identifier in product(names, own_ids):
            entry = stored[name].get(identifier)
            if entry and (own := Remembered.decode(entry)).number <= last:
                del stored[name][identifier]
                moved[name].append(identifier)
                found.append((identifier, own))
        if found:
            firsts.append(len(texts))
            expiries.append(expires)
            texts += sorted(found, key=lambda named: named[1].number)
    new = blocks.pack(blocks.Classified.of(texts), firsts) if texts else writes.NewBlocks()
    packed = map(wire.pack, (moved, expiries, new.described()))
    _old_remembered(connection, model, chunks[0], len(chunks), *packed, *new.payloads)


def upgrade(connection: Connection) -> None:
    """Bring all that an earlier release has written up to date. If there is nothing, this is quick."""
    redis = connection.redis
    if redis.hexists(keys.totals(), _UPGRADED) and not redis.exists(*_OLD_QUEUES):
        return
    for name, generation in models.generations(connection).items():
        _upgrade_model(connection, name, generation)
        while chunks := redis.lrange(
            f"nbstream:model:{name}:remembered-order", 0, _CHUNKS_AT_ONCE - 1
        ):
            _move_remembered(connection, name, chunks)
        _old_batches(connection, name)
        if _OLD_IMPORT_MARK in name:
            models.drop(connection, name)
        with suppress(ModelError):  # It is of a later release.
            if (model := models.find(connection, name)) and model.is_outdated:
                rebuilds.begin(
                    connection,
                    model,
                    model.settings,
                    model.former_names(models.labels(connection, model.generation)),
                )
    with suppress(OutOfMemoryError):
        redis.hset(keys.totals(), _UPGRADED, 1)
