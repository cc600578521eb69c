"""Make rows many at a time where the input is regular, and singly where it is not."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from nbstream.core.errors import Failure
from nbstream.core.rows import Row
from nbstream.readers.options import Options

_AT_ONCE = 128


def in_parts(
    items: Iterable[tuple[int, Any]],
    at_once: Callable[[tuple[int, ...], tuple[Any, ...]], list[Row] | None],
    singly: Callable[[Iterable[tuple[int, Any]]], Iterator[Row | Failure]],
    options: Options,
) -> Iterator[Row | Failure]:
    """`at_once` takes positions and items, and gives what `singly` would, or else None."""
    if (
        options.is_live
        or options.keep
        or options.with_records
        or options.tag_fields
        or options.time_field
    ):
        return singly(items)
    source = iter(items)
    parts = iter(lambda: list(islice(source, _AT_ONCE)), [])
    return chain.from_iterable(at_once(*zip(*part, strict=True)) or singly(part) for part in parts)
