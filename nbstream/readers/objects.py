"""JSON records to rows: canonical rows, and objects whose fields have other names."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from nbstream.errors import Failure, InputError
from nbstream.readers import fields
from nbstream.readers.fields import Role
from nbstream.readers.json_records import Record
from nbstream.readers.options import Options
from nbstream.rows import Row, canonical_row, checked_meta

#: Turns a record into canonical rows: none for an event that is no post.
Shape = Callable[[Any], Iterable[Any]]

_MISSING = object()
_FAILURES_BEFORE_GIVING_UP = 20
_CANONICAL = {"id", "text", "label", "meta", "forget"}


def dig(record: Any, path: str, default: Any = None) -> Any:
    """The value at a dotted path.

    >>> dig({"a": [{"b": 1}]}, "a.0.b")
    1
    """
    if isinstance(record, dict) and path in record:
        return record[path]
    for step in path.split("."):
        if isinstance(record, list) and step.isdecimal() and int(step) < len(record):
            record = record[int(step)]
        elif isinstance(record, dict) and step in record:
            record = record[step]
        else:
            return default
    return record


@lru_cache(maxsize=256)
def _field(names: tuple[str, ...], role: Role, given: str | None) -> str | None:
    if role == "id" and given is None:
        return "id"
    at = fields.choose(names, role, given, required=False, noun="field")
    return given if at is None else names[at]


class Objects:
    """The shape of plain objects."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._given: dict[Role, str | None] = {"text": options.text_field, "id": options.id_field}
        if options.labels != "ignored":
            self._given["label"] = options.label_field
        self._is_default = not any(self._given.values())
        self._said = False

    def __call__(self, record: Any) -> Iterable[Any]:
        if not isinstance(record, dict) or (self._is_default and record.keys() <= _CANONICAL):
            return (record,)
        names = tuple(record)
        item, used = {"meta": record.get("meta"), "forget": record.get("forget")}, []
        for role, given in self._given.items():
            path = _field(names, role, given)
            if path is not None and (value := dig(record, path, _MISSING)) is not _MISSING:
                item[role] = value
                used.append(f"{role} from {path!r}")
            elif role == "id" and given:
                raise fields.not_found(names, role, given, "field")
        if "text" not in item and not (
            item["forget"] or ("id" in item and item.keys() & {"label"})
        ):
            raise fields.not_found(names, "text", self._options.text_field, "field")
        if not self._said:
            self._said = True
            self._options.say(", ".join(used))
        return (item,)


def _rows(
    source: str, records: Iterable[Record], shape: Shape, options: Options
) -> Iterator[Row | Failure]:
    first_names: list[str] | None = None
    labelled, ignores_labels = options.labels != "required", options.labels == "ignored"
    keep, with_records = options.keep, options.with_records
    for position, record in records:
        try:
            if isinstance(record, InputError):
                raise record
            for item in shape(record):
                row = canonical_row(item, position, source)
                if ignores_labels:
                    if row.text is None:
                        raise InputError("there is no text to classify")
                    row.label = None
                if keep:
                    row.meta = checked_meta({path: dig(record, path) for path in keep})
                if with_records:
                    shown = (
                        record if isinstance(shape, Objects) and isinstance(record, dict) else None
                    )
                    shown = shown or {"id": row.id, "text": row.text}
                    row.record = list(shown), list(shown.values())
                if not labelled:
                    labelled = bool(row.label) or row.text is None
                    first_names = first_names or (
                        list(record) if isinstance(record, dict) else ["text"]
                    )
                yield row
        except InputError as error:
            yield Failure(position, str(error), source)
    if first_names and not labelled:
        problem = fields.not_found(first_names, "label", options.label_field, "field")
        raise InputError(f"{source.rpartition(',')[0]}: no row has a label: {problem}")


def object_rows(
    source: str, records: Iterable[Record], shape: Shape, options: Options
) -> Iterator[Row | Failure]:
    """If no early record can be read, the fault is in the options, and is said once."""
    rows, failures = _rows(source, records, shape, options), list[Failure]()
    for row in rows:
        if isinstance(row, Row):
            return chain(failures, [row], rows)
        failures.append(row)
        if len(failures) >= _FAILURES_BEFORE_GIVING_UP and len({f.reason for f in failures}) == 1:
            break
    if failures:
        raise InputError(str(failures[0]))
    return iter(())
