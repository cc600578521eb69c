"""Turn the Python API's arguments into rows and batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from itertools import chain, count, islice
from typing import Any

from nbstream.batch_sizes import BATCH_CHARACTERS
from nbstream.errors import Failure, InputError, RowError
from nbstream.observer import Observer
from nbstream.rows import MAX_TEXT_LENGTH, Row, canonical_row, clean_id, clean_text, make_rows
from nbstream.text.column import Texts

_ROWS_AT_ONCE = 500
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


def _good(rows: list[Row | Failure], observer: Observer) -> list[Row]:
    good = [row for row in rows if type(row) is Row]
    for row in rows if len(good) < len(rows) else ():
        if isinstance(row, Failure):
            observer.on_failure(row)
    return good


def labelled_rows(
    texts: Iterable[Any], labels: Iterable[Any], ids: Iterable[Any] | None, observer: Observer
) -> Iterator[Row]:
    """Where a column is a generator, each row is passed on as soon as it has come."""
    given = [texts, labels] if ids is None else [texts, labels, ids]
    size = _ROWS_AT_ONCE if all(isinstance(column, Sized) for column in given) else 1
    sources = list(map(iter, given))

    def parts() -> Iterator[list[Row]]:
        for first in count(0, size):
            texts, labels, *ids = part = [list(islice(source, size)) for source in sources]
            if len(set(map(len, part))) > 1:
                raise InputError(_UNEQUAL)
            if not texts:
                return
            positions = range(first, first + len(texts))
            yield _good(make_rows(texts, labels, ids[0] if ids else None, positions), observer)

    return chain.from_iterable(parts())


def canonical_rows(items: Iterable[Any], observer: Observer) -> Iterator[Row]:
    for position, item in enumerate(items):
        try:
            yield canonical_row(item, position)
        except InputError as error:
            observer.on_failure(Failure(position, str(error)))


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


def _joined(values: list[Any], first: int) -> Texts:
    with suppress(TypeError):
        texts = Texts.of(values)
        if texts.lengths.max() <= MAX_TEXT_LENGTH:
            return texts
    return Texts.of(_cleaned(clean_text, values, first))


def text_batches(
    texts: Iterable[Any], ids: Iterable[Any] | None, size: int
) -> Iterator[tuple[Texts, list[Any]]]:
    """(texts, ids) of each batch to classify. No object is made per text: this is the hot path."""
    text_source, id_source = iter(texts), iter(() if ids is None else ids)
    first, wanted = 0, min(size, 256)
    while values := list(islice(text_source, wanted)):
        part = _joined(values, first)
        part_ids = _cleaned(clean_id, list(islice(id_source, len(part))), first)
        if ids is not None and len(part_ids) < len(part):
            raise InputError(_UNEQUAL)
        wanted = max(1, min(size, len(part) * BATCH_CHARACTERS // (2 * len(part.joined) + 1)))
        step = wanted if len(part.joined) > BATCH_CHARACTERS else len(part)
        for start in range(0, len(part), step):
            yield part[start : start + step], part_ids[start : start + step]
        first += len(part)
    if list(islice(id_source, 1)):
        raise InputError(_UNEQUAL)
