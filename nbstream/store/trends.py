"""The counters behind `trends`, which `tallying.lua` writes.

A group is "<tag>=<value>", or "" for all texts.
"""

from collections.abc import Iterator, Mapping

import msgspec

from nbstream.store import hashes, keys
from nbstream.store.connection import Connection
from nbstream.store.writes import Cell

#: The value that stands for all those of a tag that found no place.
OTHER = "(other)"
_decode = msgspec.json.Decoder(tuple[int, dict[str, tuple[int, float]]]).decode


def field(group: str, start: int) -> str:
    return f"{group}\n{start}"


def groups(connection: Connection, model: str, since: float = 0) -> set[str]:
    seen = connection.redis.zrangebyscore(keys.trend_groups(model), since, "+inf")
    return set(map(bytes.decode, seen))


def tags(connection: Connection, model: str, since: float = 0) -> list[str]:
    return sorted({group.partition("=")[0] for group in groups(connection, model, since)})


def cells(
    connection: Connection, model: str, tag: str | None, *, hourly: bool
) -> Iterator[tuple[int, str, Cell]]:
    """The start, the tag's value and the counters of each period."""
    prefix = (f"{tag}=" if tag else "\n").encode()
    found = dict[bytes, bytes]()
    for page in hashes.pages(connection, (keys.hours if hourly else keys.minutes)(model)):
        found.update(item for item in page.items() if item[0].startswith(prefix))
    for name, stored in found.items():
        group, start = name.decode().split("\n")
        yield int(start), group.partition("=")[2], Cell(name.decode(), *_decode(stored))


def predicted(connection: Connection, model: str) -> dict[str, int]:
    return {
        label.decode(): int(count)
        for label, count in sorted(connection.redis.hgetall(keys.predicted(model)).items())
    }


def forget(connection: Connection, model: str, tags: Mapping[str, str]) -> None:
    """Delete the counters that these tags' values name. Those for all texts stay."""
    redis = connection.redis
    named = [f"{tag}={value}" for tag, value in tags.items()]
    prefixes = tuple(f"{group}\n".encode() for group in named)
    for name, order in ((keys.minutes, keys.minutes_order), (keys.hours, keys.hours_order)):
        for page in hashes.pages(connection, name(model)):
            if own := [cell for cell in page if cell.startswith(prefixes)]:
                redis.hdel(name(model), *own)
                redis.zrem(order(model), *own)
    redis.zrem(keys.trend_groups(model), *named)
