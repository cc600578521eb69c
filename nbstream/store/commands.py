"""The commands by which a `Commit` writes the ledger and the counts, in Redis's protocol."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import hiredis
import numpy as np

from nbstream.core.jit import Array, kernel, unsigned
from nbstream.model.tally import NamedCounts
from nbstream.store import keys
from nbstream.store.ledger import LATEST_KEPT, Entry
from nbstream.store.writes import Command
from nbstream.text.names import NAME_END

_pack: Callable[[Any], bytes] = hiredis.pack_command
_DOLLAR, _RETURN, _ZERO = b"$\r0"
_MOST_AROUND_A_NAME = 40  # bytes


@kernel
def _digits(number: int) -> int:
    digits = 1
    while number >= 10:
        number, digits = number // 10, digits + 1
    return digits


@kernel
def _end_line(out: Array, size: int) -> int:
    out[unsigned(size)], out[unsigned(size + 1)] = _RETURN, NAME_END
    return size + 2


@kernel
def _write_number(out: Array, size: int, number: int) -> int:
    end = size + _digits(number)
    for at in range(end - 1, size - 1, -1):
        out[unsigned(at)], number = _ZERO + number % 10, number // 10
    return _end_line(out, end)


@kernel
def _write_fields(names: Array, bounds: Array, counts: Array, emptied: bool, out: Array) -> int:
    """Write each name with its count or, if `emptied`, the names whose count is 0. Give the size."""
    size = 0
    for index in range(len(counts)):
        if (counts[index] == 0) != emptied:
            continue
        out[size] = _DOLLAR
        size = _write_number(out, size + 1, bounds[index + 1] - bounds[index] - 1)
        for at in range(bounds[index] + 1, bounds[index + 1]):
            out[unsigned(size)] = names[unsigned(at)]
            size += 1
        size = _end_line(out, size)
        if not emptied:
            out[size] = _DOLLAR
            size = _write_number(out, size + 1, _digits(counts[index]))
            size = _write_number(out, size, counts[index])
    return size


def packed(commands: Iterable[Command]) -> list[bytes]:
    return [_pack((name, key, *values)) for name, key, values in commands if values]


def _numbered(entries: Mapping[str, Entry], number: Callable[[Entry], int]) -> list[str | int]:
    return [part for identifier, entry in entries.items() for part in (number(entry), identifier)]


def setting_entries(
    generation: str, written: Mapping[str, Entry], gone: Sequence[str]
) -> Iterator[Command]:
    flat = chain.from_iterable(zip(written, map(Entry.encode, written.values()), strict=True))
    yield "HSET", keys.ledger(generation), list(flat)
    yield "HDEL", keys.ledger(generation), gone


def setting_ages(
    generation: str, written: Mapping[str, Entry], gone: Sequence[str]
) -> Iterator[Command]:
    """For a model with `keep_last`."""
    yield "ZADD", keys.recent(generation), _numbered(written, lambda entry: entry.number)
    yield "ZREM", keys.recent(generation), gone


def setting_latest(
    generation: str, arrivals: Mapping[str, Entry], gone: Sequence[str]
) -> Iterator[Command]:
    yield "ZREM", keys.latest(generation), gone
    if arrivals:
        yield "ZADD", keys.latest(generation), _numbered(arrivals, lambda entry: entry.arrival)
        yield "ZREMRANGEBYRANK", keys.latest(generation), [0, -LATEST_KEPT - 1]


def setting_counts(generation: str, new: NamedCounts) -> Iterator[bytes]:
    """The packed commands. Making an object of each name and count would add a third to a commit's time."""
    names = np.frombuffer(new.names, np.uint8)
    bounds, first = np.append(-1, np.flatnonzero(names == NAME_END)), 0
    out = np.empty(len(names) + _MOST_AROUND_A_NAME * len(new.counts), np.uint8)
    for label, size in new.sizes.items():
        counts = new.counts[first : first + size]
        key = keys.counts(generation, label)
        kept = np.count_nonzero(counts)
        for name, values in (("HSET", 2 * kept), ("HDEL", size - kept)):
            if values:
                length = _write_fields(names, bounds[first:], counts, name == "HDEL", out)
                head = _pack((name, key)).removeprefix(b"*2")
                yield b"".join([b"*%d" % (2 + values), head, out[:length].data])
        first += size
