"""Read a generation's counts. Only a `Commit` writes them."""

from collections.abc import Iterator, Sequence

from nbstream.store import keys
from nbstream.store.connection import Connection
from nbstream.store.hashes import pages


def of_label(connection: Connection, generation: str, label: str) -> Iterator[dict[bytes, bytes]]:
    """Features' names and counts, in pages. One can come twice."""
    return pages(connection, keys.counts(generation, label))


def of_fingerprints(connection: Connection, generation: str) -> Iterator[dict[bytes, bytes]]:
    """How many texts have each fingerprint, in pages."""
    return pages(connection, keys.copies(generation))


def copies(connection: Connection, generation: str, fingerprints: Sequence[str]) -> list[int]:
    """How many texts have each of these fingerprints."""
    stored = connection.redis.hmget(keys.copies(generation), fingerprints) if fingerprints else []
    return [int(count or 0) for count in stored]
