"""Turn the Python API's arguments into rows and batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from itertools import chain, count, islice, repeat
from typing import Any

from nbstream.core.errors import Failure, InputError, RowError
from nbstream.core.labels import Labels, is_list
from nbstream.core.notes import NO_NOTES, Notes, are_clean_tags, clean_tags
from nbstream.core.observer import Observer
from nbstream.core.rows import (
    MAX_TEXT_LENGTH,
    Row,
    canonical_row,
    clean_id,
    clean_text,
    make_row,
    plain_ids,
    plain_rows,
)
from nbstream.core.scalars import short_string
from nbstream.text.column import Texts

_ROWS_AT_ONCE = 500
_SCALARS = {str, int, float, bool, type(None)}
_PLAIN_FIELDS = ("text", "label", "id")
UNEQUAL = "the texts, labels, ids and tags differ in length"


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
        raise InputError(UNEQUAL) from None


def _rows(
    make: Callable[..., Row],
    make_plain: Callable[..., list[Row] | None],
    given: list[Iterable[Any]],
    observer: Observer,
) -> Iterator[Row]:
    """A generator's rows are passed on as they come. Others are tried many at a time."""

    def singly(first: int, *columns: Iterable[Any]) -> Iterator[Row]:
        for position, values in enumerate(_zipped(*columns), first):
            try:
                yield make(*values, position=position)
            except InputError as error:
                observer.on_failure(Failure(position, str(error)))

    def parts(size: int) -> Iterator[Iterable[Row]]:
        sources = list(map(iter, given))
        for first in range(0, size, _ROWS_AT_ONCE):
            part = [list(islice(source, _ROWS_AT_ONCE)) for source in sources]
            yield make_plain(count(first), *part) or singly(first, *part)

    sizes = {len(column) if isinstance(column, Sized) else None for column in given}
    size = sizes.pop() if len(sizes) == 1 else None
    return chain.from_iterable(parts(size)) if size else singly(0, *given)


def tag_rows(tags: Any) -> Iterable[Any] | None:
    """A mapping for each text, from those or from a DataFrame."""
    if isinstance(tags, Mapping):
        raise InputError("tags must be a mapping for each text, or a DataFrame")
    return tags.to_dict("records") if hasattr(tags, "columns") else optional(tags, "tags")


def _tagged(tags: Any) -> Notes:
    return Notes(tags=cleaned) if (cleaned := clean_tags(tags)) else NO_NOTES


def _plain_notes(tags: Sequence[Any], by: str = "") -> list[Notes] | None:
    """The notes for a column of tags, or None if some tag needs cleaning."""
    return list(map(Notes, repeat(by), map(dict, tags))) if are_clean_tags(tags) else None


def _several(label: Any) -> Any:
    return Labels(label) if is_list(label) else label


def labelled_rows(
    texts: Any, labels: Any, observer: Observer, ids: Any = None, tags: Any = None, by: Any = None
) -> Iterator[Row]:
    """A label that is a list holds all the labels that apply."""
    optionals = {"id": optional(ids, "ids"), "tags": tag_rows(tags)}
    names = [name for name, given in optionals.items() if given is not None]
    shared = Notes(short_string(by, "`by`")) if by is not None else NO_NOTES

    def make(text: Any, label: Any, *more: Any, position: int) -> Row:
        own = dict(zip(names, more, strict=True))
        row = make_row(text, _several(label), own.get("id"), None, position)
        row.notes = Notes(shared.by, clean_tags(own["tags"])) if "tags" in own else shared
        return row

    def make_plain(positions: Iterable[int], *part: list[Any]) -> list[Row] | None:
        own = dict(zip(names, part[2:], strict=True))
        tagged = _plain_notes(own.get("tags", ()), shared.by)
        if tagged is None or not set(map(type, part[1])) <= _SCALARS:
            return None
        rows = plain_rows(positions, part[0], part[1], own.get("id", ()), notes=shared)
        for row, notes in zip(rows or (), tagged, strict=False):
            row.notes = notes
        return rows

    given = [
        column(texts, "texts"),
        column(labels, "labels"),
        *(own for own in optionals.values() if own is not None),
    ]
    return _rows(make, make_plain, given, observer)


def _plain_objects(positions: Iterable[int], items: list[Any]) -> list[Row] | None:
    if set(map(type, items)) != {dict} or not (names := set().union(*items)) <= set(_PLAIN_FIELDS):
        return None
    texts, labels, ids = (
        list(map(dict.get, items, repeat(name))) if name in names else [] for name in _PLAIN_FIELDS
    )
    return plain_rows(positions, texts, labels, ids) if set(map(type, labels)) <= _SCALARS else None


def canonical_rows(items: Iterable[Any], observer: Observer) -> Iterator[Row]:
    return _rows(canonical_row, _plain_objects, [items], observer)


def forgetting_rows(ids: Iterable[Any], observer: Observer) -> Iterator[Row]:
    return canonical_rows(({"id": identifier, "forget": True} for identifier in ids), observer)


def undoing_rows(ids: Iterable[Any], notes: Notes) -> list[Row]:
    """An id that is named twice is taken back once."""
    return [
        Row("undo", None, None, identifier, notes=notes)
        for identifier in dict.fromkeys(_cleaned(clean_id, list(ids), 0))
        if identifier
    ]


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
        if texts.sizes.max() <= MAX_TEXT_LENGTH:
            return texts
    return Texts.of(_cleaned(clean_text, values, first))


def _take(source: Iterator[Any] | None, count: int) -> list[Any]:
    """The next values of an optional column, for so many texts."""
    if source is None:
        return []
    if len(taken := list(islice(source, count))) < count:
        raise InputError(UNEQUAL)
    return taken


def text_batches(
    texts: Iterable[Any],
    ids: Iterable[Any] | None,
    tags: Iterable[Any] | None,
    size: int,
    characters: int,
) -> Iterator[tuple[Texts, list[Any], list[Notes]]]:
    """The texts, ids and notes of each batch to classify. This is the hot path, so it makes no rows."""
    source = iter(texts)
    id_source, tag_source = (None if own is None else iter(own) for own in (ids, tags))
    first, wanted = 0, min(size, 256)
    while values := list(islice(source, wanted)):
        part = _joined(values, first)
        given_ids = _take(id_source, len(values))
        own_ids = plain_ids(given_ids) or _cleaned(clean_id, given_ids, first)
        given_tags = _take(tag_source, len(values))
        notes = _plain_notes(given_tags) or _cleaned(_tagged, given_tags, first)
        wanted = max(1, min(size, len(part) * characters // (2 * len(part.utf8) + 1)))
        step = wanted if len(part.utf8) > characters else len(part)
        for start in range(0, len(part), step):
            own = slice(start, start + step)
            yield part[own], own_ids[own], notes[own]
        first += len(part)
    if list(islice(chain(id_source or (), tag_source or ()), 1)):
        raise InputError(UNEQUAL)
