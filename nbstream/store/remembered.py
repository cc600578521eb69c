"""Texts that were classified and may yet get a label.

A hash field for each would cost more than classifying it. So a step's texts are stored together, in
*blocks* of records, and an *index* of buckets leads from an id's hash to each record that has the id.
A text that comes again under its id gets another record, and a lookup takes the latest.
`blocks.py` packs them, and `lua/shared/remembering.lua` adds, erases and expires them.
"""

import random
import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from nbstream.core.notes import NO_NOTES, Notes
from nbstream.core.rows import text_id
from nbstream.store import hashes, keys, wire, writes
from nbstream.store.connection import Connection
from nbstream.store.limits import INDEX_BUCKETS, NO_LIMIT
from nbstream.store.scripts import Script

#: A block begins with how many of its records are not erased.
BLOCK_HEAD = struct.Struct("<I")
#: A record is this, and then its id, label, notes and text. An erased one is all zeros after its `size`.
HEAD = np.dtype(
    [("size", "<u4"), ("number", "<i8"), ("confidence", "<f4")]
    + [(part, "<u4") for part in ("id", "label", "notes")]
)
_read_head = struct.Struct("<IqfIII").unpack_from
INDEX_ENTRY = np.dtype([("hash", "<u4"), ("offset", "<u4"), ("block", "<i8")])

_SIEVE_BITS = 18
_BLOCKS_AT_ONCE = 200
_RECORDS_AT_ONCE = 5000
_read_records = Script("read_remembered")
_decode_notes = msgspec.json.Decoder(Notes).decode


def encode_notes(notes: Notes) -> bytes:
    return b"" if notes is NO_NOTES else msgspec.json.encode(notes)


class Remembered(msgspec.Struct, gc=False):
    """`label` is "" if there was no prediction. The last two fields are set by `find`.

    If it `is_review_only`, no block holds the text. `places` holds the block and the offset of
    each record that a label or a deletion is to erase.
    """

    number: int
    label: str
    confidence: float
    text: str
    notes: Notes = NO_NOTES
    is_review_only: bool = False
    places: tuple[tuple[int, int], ...] = ()

    def encode(self) -> str:
        """As the review list holds it."""
        head = f"{self.number}\n{self.label}\n{self.confidence:.4f}"
        return f"{head} {encode_notes(self.notes).decode()}\n{self.text}"

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        number, label, rest, text = stored.decode().split("\n", 3)
        confidence, _, notes = rest.partition(" ")
        return cls(
            int(number), label, float(confidence), text, _decode_notes(notes) if notes else NO_NOTES
        )


class Named(NamedTuple):
    id: str
    text: Remembered


def _records(stored: bytes, at: int = 0) -> Iterator[Named]:
    """Those from `at` on that are not erased."""
    while at < len(stored):
        size, number, confidence, id_size, label_size, notes_size = _read_head(stored, at)
        body, at = stored[at + HEAD.itemsize : at + size], at + size
        if number:
            label_end = id_size + label_size
            notes = body[label_end : label_end + notes_size]
            text = body[label_end + notes_size :]
            own = Remembered(
                number, body[id_size:label_end].decode(), round(confidence, 4), text.decode()
            )
            own.notes = _decode_notes(notes) if notes else NO_NOTES
            yield Named(body[:id_size].decode(), own)


def hashes_of(ids: Sequence[bytes]) -> NDArray[np.uint32]:
    return np.fromiter(map(crc32, ids), np.uint32, len(ids))


def _index_entries(connection: Connection, model: str, ids: Sequence[str]) -> NDArray[np.void]:
    """Those of every record that may have one of these ids."""
    wanted = hashes_of(list(map(str.encode, ids)))
    buckets = np.unique(wanted % INDEX_BUCKETS).tolist()
    names = [
        keys.remembered_index(model, str(own + side))
        for side in (0, INDEX_BUCKETS)
        for own in buckets
    ]
    index = np.frombuffer(b"".join(filter(None, connection.redis.mget(names))), INDEX_ENTRY)
    sieve = np.zeros(1 << _SIEVE_BITS, np.bool_)  # It spares `isin` nearly all of its sorting.
    sieve[wanted >> 32 - _SIEVE_BITS] = True
    index = index[sieve[index["hash"] >> 32 - _SIEVE_BITS]]
    return np.asarray(index[np.isin(index["hash"], wanted)])


def _read(
    connection: Connection, model: str, entries: NDArray[np.void], most_bytes: int = NO_LIMIT
) -> Iterator[Named]:
    """The records that these entries of the index lead to."""
    for first in range(0, len(entries), _RECORDS_AT_ONCE):
        places = entries[["block", "offset"]][first : first + _RECORDS_AT_ONCE].tolist()
        if (records := _read_records(connection, model, wire.pack(places), most_bytes)) is None:
            raise hashes.TooMuchTextError
        most_bytes -= sum(map(len, records))
        for place, record in zip(places, records, strict=True):
            for named in _records(record):
                named.text.places = (place,)
                yield named


def latest_tags(
    connection: Connection, model: str, ids: Sequence[str]
) -> dict[str, dict[str, str]]:
    """The tags that each of these ids had when it last came. Earlier copies are not read."""
    entries = np.sort(_index_entries(connection, model, ids), order=["block", "offset"])[::-1]
    latest = entries[np.unique(entries["hash"], return_index=True)[1]]
    return {i: own.notes.tags for i, own in _read(connection, model, latest) if own.notes.tags}


def _latest(copies: list[Remembered], before: float) -> Remembered:
    """Copies that two workers wrote at once have not taken over each other's tags, so that is done here."""
    if len(copies) == 1 and copies[0].number < before:
        return copies[0]
    copies.sort(key=lambda own: (own.number, not own.is_review_only))
    latest = copies[-1]
    if tags := {name: value for own in copies for name, value in (own.notes.tags or {}).items()}:
        latest.notes = msgspec.structs.replace(latest.notes, tags=tags)
    latest.places = tuple(place for own in copies if own.number < before for place in own.places)
    return latest


def find(
    connection: Connection,
    model: str,
    ids: Sequence[str],
    before: float = float("inf"),
    most_bytes: int = NO_LIMIT,
) -> dict[str, Remembered]:
    """The texts that these ids named at row number `before`. A text's hash always names it."""
    if not ids:
        return {}
    found, wanted = dict[str, list[Remembered]](), set(ids)
    entries = _index_entries(connection, model, ids)
    copies = _read(connection, model, entries, most_bytes if len(ids) > 1 else NO_LIMIT)
    for identifier, own in chain(_on_review_list(connection, model, wanted), copies):
        if identifier in wanted and (own.number < before or identifier == text_id(own.text)):
            found.setdefault(identifier, []).append(own)
    return {identifier: _latest(own, before) for identifier, own in found.items()}


def _on_review_list(connection: Connection, model: str, wanted: set[str]) -> Iterator[Named]:
    for identifier, entry in hashes.lookup(connection, keys.review(model), list(wanted)).items():
        own = Remembered.decode(entry)
        own.is_review_only = True
        yield Named(identifier, own)


def _texts_of(connection: Connection, model: str, listed: Iterable[bytes]) -> Iterator[Named]:
    """The texts of some entries in the list of blocks."""
    blocks = [msgspec.msgpack.decode(entry)[1] for entry in listed]
    while blocks:
        names, size = [], 0
        while blocks and size < hashes.PAGE_BYTES:
            block = msgspec.convert(blocks.pop(), writes.Block)
            names.append(keys.remembered_block(model, str(block.first)))
            size += block.size
        for stored in filter(None, connection.redis.mget(names)):
            yield from _records(stored, BLOCK_HEAD.size)


def every(connection: Connection, model: str) -> Iterator[Named]:
    """Every copy of every text, with those of the review list. One can come twice."""
    for identifier, entry in connection.redis.hgetall(keys.review(model)).items():
        yield Named(identifier.decode(), Remembered.decode(entry))
    listed = connection.redis.lrange(keys.remembered_blocks(model), 0, -1)
    yield from _texts_of(connection, model, listed)


def at_random(connection: Connection, model: str) -> Iterator[Named]:
    """Copies of texts, with the blocks in a random order."""
    name = keys.remembered_blocks(model)
    firsts = range(0, connection.redis.llen(name), _BLOCKS_AT_ONCE)
    for first in random.sample(firsts, len(firsts)):
        listed = connection.redis.lrange(name, first, first + _BLOCKS_AT_ONCE - 1)
        yield from _texts_of(connection, model, random.sample(listed, len(listed)))
