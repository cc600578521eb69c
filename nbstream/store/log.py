"""The change log, which replicas follow. It carries absolute counts, so replaying it is harmless."""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from nbstream.store import keys, wire
from nbstream.store.commands import command
from nbstream.store.commit import Commit
from nbstream.store.connection import Redis
from nbstream.text.tally import NamedCounts

_MAX_BYTES = 128 << 20
_ENTRY_OVERHEAD = 100
_ENTRIES_AT_ONCE = 50
_decode = msgspec.msgpack.Decoder(tuple[dict[str, int], bytes, str, bytes]).decode


class Place(NamedTuple):
    """An entry's end, as the bytes logged up to there, and the name that only this entry has."""

    position: int
    tip: bytes


class Change(NamedTuple):
    """An entry. Each names the one before, so a replica can tell when it has missed any."""

    after: Place
    place: Place
    counts: NamedCounts


class GapError(Exception):
    """The log no longer reaches back to a place, or Redis has lost what led to it."""


def append(commit: Commit, generation: str, after: Place, new: NamedCounts) -> Change:
    counts = new.counts.astype(np.min_scalar_type(new.counts.max(initial=0)))
    packed = wire.pack((new.sizes, new.names, counts.dtype.str, counts.tobytes()))
    position, tip = after.position + len(packed) + _ENTRY_OVERHEAD, secrets.token_hex(8)
    trim = "MINID", max(0, position - _MAX_BYTES)
    fields = "after", after.tip, "tip", tip, "counts", packed
    commit.add(command("XADD", keys.log(generation), [*trim, position, *fields]))
    commit.bookkeeping.state += ["position", str(position), "tip", tip]
    return Change(after, Place(position, tip.encode()), new)


def read(connection: Redis, generation: str, at: Place, end: Place) -> Iterator[Change]:
    """The entries after `at`, up to `end`."""
    while at != end:
        span = at.position + 1, end.position
        if not (page := connection.xrange(keys.log(generation), *span, _ENTRIES_AT_ONCE)):
            raise GapError
        for position, fields in page:
            if fields[b"after"] != at.tip:
                raise GapError
            sizes, names, kind, counts = _decode(fields[b"counts"])
            new = NamedCounts(sizes, names, np.frombuffer(counts, kind).astype(np.int64))
            if sum(sizes.values()) != len(new.counts):  # the kernels would read past an array
                raise GapError
            before, at = at, Place(int(position.partition(b"-")[0]), fields[b"tip"])
            yield Change(before, at, new)
