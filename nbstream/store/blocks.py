"""Pack classified texts into the blocks and index entries that `remembered` reads."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array, kernel
from nbstream.core.notes import Notes
from nbstream.store import writes
from nbstream.store.limits import INDEX_BUCKETS
from nbstream.store.remembered import (
    BLOCK_HEAD,
    HEAD,
    INDEX_ENTRY,
    Remembered,
    encode_notes,
    hashes_of,
)
from nbstream.text.column import Texts

TEXTS_PER_BLOCK = 250
# These estimate what Redis spends besides the bytes of a block.
_ALLOCATED, _BYTES_PER_BLOCK, _BYTES_PER_TEXT = 1.12, 150, 40


class Classified(NamedTuple):
    """Texts by column. Each has the label at its place in `labels`. `notes` may be empty."""

    numbers: Array
    ids: Sequence[str]
    texts: Texts
    labels: Sequence[str]
    places: Array
    confidences: Array
    notes: Sequence[Notes]

    @classmethod
    def of(cls, named: Sequence[tuple[str, Remembered]]) -> "Classified":
        ids, rows = zip(*named, strict=True)
        return cls(
            np.array([own.number for own in rows]),
            ids,
            Texts.of([own.text for own in rows]),
            [own.label for own in rows],
            np.arange(len(rows)),
            np.array([own.confidence for own in rows]),
            [own.notes for own in rows],
        )


class _Parts(NamedTuple):
    """One part of each record: `source[starts[i]:starts[i] + sizes[i]]`."""

    source: Array
    starts: Array
    sizes: Array

    @classmethod
    def of(cls, column: Texts, places: Array | slice = slice(None)) -> "_Parts":
        starts = column.bounds[:-1][places]
        sizes = column.sizes[places].astype(np.int64)
        return cls(np.frombuffer(column.utf8, np.uint8), starts, sizes)


@kernel
def _append(parts: _Parts, ends: Array, out: Array) -> None:
    """Copy each part to the end of its record so far."""
    for record in range(len(ends)):
        source = parts.source[parts.starts[record] :]
        target = out[ends[record] :]
        for at in range(parts.sizes[record]):
            target[at] = source[at]
        ends[record] += parts.sizes[record]


def _records(given: Classified, ids: Sequence[bytes]) -> tuple[Array, Array]:
    """All the records one after another, and their bounds."""
    count = len(ids)
    notes = Texts.of_bytes(list(map(encode_notes, given.notes)))
    columns = [
        _Parts.of(Texts.of_bytes(ids)),
        _Parts.of(Texts.of(given.labels), given.places),
        _Parts.of(notes or Texts(b"", np.zeros(count, np.int64))),
        _Parts.of(given.texts),
    ]
    heads = np.empty(count, HEAD)
    heads["number"], heads["confidence"] = given.numbers, given.confidences
    heads["id"], heads["label"], heads["notes"] = (parts.sizes for parts in columns[:3])
    heads["size"] = HEAD.itemsize + sum(parts.sizes for parts in columns)
    bounds = np.append(0, np.cumsum(heads["size"], dtype=np.int64))
    out, ends = np.empty(bounds[-1], np.uint8), bounds[:-1].copy()
    for parts in (_Parts.of(Texts(heads.tobytes(), np.full(count, HEAD.itemsize))), *columns):
        _append(parts, ends, out)
    return out, bounds


def pack(given: Classified, firsts: Sequence[int] = ()) -> writes.NewBlocks:
    """`firsts` are the places at which blocks begin, if that is not to be every so many texts."""
    ids = list(map(str.encode, given.ids))
    records, bounds = _records(given, ids)
    edges = np.array([*(firsts or range(0, len(ids), TEXTS_PER_BLOCK)), len(ids)])
    new = writes.NewBlocks()
    for first, end in pairwise(edges.tolist()):
        block = BLOCK_HEAD.pack(end - first) + records[bounds[first] : bounds[end]].data
        size = int(_ALLOCATED * len(block)) + _BYTES_PER_BLOCK + _BYTES_PER_TEXT * (end - first)
        new.blocks.append(
            writes.Block(given.numbers.item(first), given.numbers.item(end - 1), size)
        )
        new.payloads.append(block)

    index = np.empty(len(ids), INDEX_ENTRY)
    leaders = np.repeat(edges[:-1], np.diff(edges))
    index["hash"] = hashes_of(ids)
    index["block"] = given.numbers[leaders]
    index["offset"] = BLOCK_HEAD.size + bounds[:-1] - bounds[leaders]
    buckets = (index["hash"] % INDEX_BUCKETS).astype(np.uint16)
    entries = index.take(np.argsort(buckets, kind="stable")).tobytes()
    sizes = np.bincount(buckets)
    new.buckets = np.flatnonzero(sizes).tolist()
    ends = (np.cumsum(sizes[new.buckets]) * INDEX_ENTRY.itemsize).tolist()
    new.payloads += [entries[start:end] for start, end in pairwise([0, *ends])]
    return new
