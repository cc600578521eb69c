"""The change log, which replicas follow. It carries absolute counts, so replaying it is harmless."""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from nbstream.core.jit import Array
from nbstream.model.blend import Surprise
from nbstream.model.tally import NamedCounts, PairCounts, SomeCounts
from nbstream.store import fits, keys, models, wire, writes
from nbstream.store.commands import packed
from nbstream.store.commit import Commit
from nbstream.store.connection import Connection
from nbstream.store.scripts import Script, as_dict

_MAX_BYTES = 128 << 20
_ENTRY_OVERHEAD = 100
_ENTRIES_AT_ONCE = 50
_follow_log = Script("follow_log")
# These are how many counts each label has, their names or keys, the counts' type, and the counts.
_Packed = tuple[dict[str, int], bytes, str, bytes]
_decode = msgspec.msgpack.Decoder(tuple[_Packed, _Packed]).decode


class Place(NamedTuple):
    """An entry's end, as the bytes logged up to there, and the name that only this entry has."""

    position: int
    tip: bytes


class Change(NamedTuple):
    """An entry. Each names the one before, so a replica can tell when it has missed any."""

    after: Place
    place: Place
    counts: SomeCounts


class Head(NamedTuple):
    """The log's end at the time `now`, and the state of the model that it leads to."""

    now: float
    end: Place
    labels: dict[str, writes.LabelTotals]
    progress: fits.Progress
    fit: fits.Fit
    surprise: Surprise


class GapError(Exception):
    """The log no longer reaches back to a place, or Redis has lost what led to it."""


def head(connection: Connection, generation: str, worker: str, position: int) -> Head | None:
    """Also notes that `worker` has read up to `position`, or -1 for all. None if the generation is gone."""
    if (reply := _follow_log(connection, generation, worker, position)) is None:
        return None
    now, (end, tip, fit, surprise, *totals), labels = reply
    progress = fits.Progress(*(int(total or 0) for total in totals))
    place = Place(int(end or 0), tip)
    return Head(
        float(now),
        place,
        models.decode_labels(as_dict(labels)),
        progress,
        *fits.decode(fit, surprise),
    )


def stop_reading(connection: Connection, generation: str, worker: str) -> None:
    connection.redis.hdel(keys.log_readers(generation), worker)


def _pack(sizes: dict[str, int], features: bytes, counts: Array) -> _Packed:
    narrow = counts.astype(np.min_scalar_type(counts.max(initial=0)))
    return sizes, features, narrow.dtype.str, narrow.tobytes()


def _unpack(entry: bytes) -> SomeCounts:
    named, pairs = (
        (sizes, features, np.frombuffer(counts, kind).astype(np.int64))
        for sizes, features, kind, counts in _decode(entry)
    )
    pair_keys = np.frombuffer(pairs[1], "<i8")
    # The kernels would read past an array if these did not agree.
    if len(pair_keys) != len(pairs[2]) or any(
        sum(own[0].values()) != len(own[2]) for own in (named, pairs)
    ):
        raise GapError
    return SomeCounts(NamedCounts(*named), PairCounts(pairs[0], pair_keys, pairs[2]))


def append(commit: Commit, generation: str, after: Place, new: SomeCounts) -> Change:
    sizes, pair_keys, counts = new.pairs
    entry = wire.pack((_pack(*new.named), _pack(sizes, pair_keys.astype("<i8").tobytes(), counts)))
    position = after.position + len(entry) + _ENTRY_OVERHEAD
    tip = secrets.token_hex(8)
    trim = "MINID", max(0, position - _MAX_BYTES)
    fields = "after", after.tip, "tip", tip, "counts", entry
    commit.add(packed([("XADD", keys.log(generation), [*trim, position, *fields])]))
    commit.bookkeeping.state += ["position", str(position), "tip", tip]
    return Change(after, Place(position, tip.encode()), new)


def read(connection: Connection, generation: str, at: Place, end: Place) -> Iterator[Change]:
    """The entries after `at`, up to `end`."""
    while at != end:
        span = at.position + 1, end.position
        if not (page := connection.redis.xrange(keys.log(generation), *span, _ENTRIES_AT_ONCE)):
            raise GapError
        for position, fields in page:
            if fields[b"after"] != at.tip:
                raise GapError
            before = at
            at = Place(int(position.partition(b"-")[0]), fields[b"tip"])
            yield Change(before, at, _unpack(fields[b"counts"]))
