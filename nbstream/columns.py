"""Turn the Python API's arguments into rows and batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from nbstream.batch_sizes import BATCH_CHARACTERS
from nbstream.errors import Failure, InputError, RowError
from nbstream.observer import Observer
from nbstream.rows import MAX_TEXT_LENGTH, Row, canonical_row, clean_id, clean_text, make_row

_UNEQUAL = "the texts, labels and ids differ in length"


def column(values: Any, name: str) -> Iterable[Any]:
    """A lone string or number is one value, not a sequence of characters."""
    if isinstance(values, str | int):
        return [values]
    if isinstance(values, bytes | Mapping) or getattr(values, "ndim", 1) != 1:
        hint = '; for a table of rows, give to_dict("records")' * (name == "rows")
        raise InputError(
            f"{name} must be one column of values, not a {type(values).__name__}{hint}"
        )
    if isinstance(values, set | frozenset) and name in ("texts", "labels"):
        raise InputError(f"{name} must be in order, which a set is not")
    return values.tolist() if hasattr(values, "tolist") else values  # type: ignore[no-any-return]


def optional(values: Any, name: str) -> Iterable[Any] | None:
    return None if values is None else column(values, name)


def _zipped(*columns: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    try:
        yield from zip(*columns, strict=True)
    except ValueError as error:
        if not str(error).startswith("zip()"):  # it came from the caller's generator
            raise
        raise InputError(_UNEQUAL) from None


def _made(
    make: Callable[..., Row], items: Iterable[tuple[Any, ...]], observer: Observer
) -> Iterator[Row]:
    for position, values in enumerate(items):
        try:
            yield make(*values, position=position)
        except InputError as error:
            observer.on_failure(Failure(position, str(error)))


def labelled_rows(
    texts: Iterable[Any], labels: Iterable[Any], ids: Iterable[Any] | None, observer: Observer
) -> Iterator[Row]:
    columns = [texts, labels] if ids is None else [texts, labels, ids]
    return _made(make_row, _zipped(*columns), observer)


def canonical_rows(items: Iterable[Any], observer: Observer) -> Iterator[Row]:
    return _made(canonical_row, zip(items), observer)


def forgetting_rows(ids: Iterable[Any], observer: Observer) -> Iterator[Row]:
    return canonical_rows(({"id": identifier, "forget": True} for identifier in ids), observer)


def _cleaned(clean: Callable[[Any], Any], values: list[Any], first: int) -> list[Any]:
    cleaned = []
    for position, value in enumerate(values, first):
        try:
            cleaned.append(clean(value))
        except InputError as error:
            raise RowError([Failure(position, str(error))]) from None
    return cleaned


def text_batches(
    texts: Iterable[Any], ids: Iterable[Any] | None, size: int
) -> Iterator[tuple[list[Any], list[Any]]]:
    """(texts, ids) of each batch to classify. No object is made per text: this is the hot path."""
    text_source, id_source, first, count = (
        iter(texts),
        iter(() if ids is None else ids),
        0,
        min(size, 256),
    )
    while part := list(islice(text_source, count)):
        if set(map(type, part)) != {str}:
            part = _cleaned(clean_text, part, first)
        if (characters := sum(map(len, part))) > MAX_TEXT_LENGTH:
            part = _cleaned(clean_text, part, first)
        part_ids = _cleaned(clean_id, list(islice(id_source, len(part))), first)
        if ids is not None and len(part_ids) < len(part):
            raise InputError(_UNEQUAL)
        count = max(1, min(size, len(part) * BATCH_CHARACTERS // (2 * characters + 1)))
        step = count if characters > BATCH_CHARACTERS else len(part)
        for start in range(0, len(part), step):
            yield part[start : start + step], part_ids[start : start + step]
        first += len(part)
    if list(islice(id_source, 1)):
        raise InputError(_UNEQUAL)
