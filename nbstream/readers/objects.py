"""JSON records to rows: canonical rows, and objects whose fields have other names."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from nbstream.core.errors import Failure, InputError
from nbstream.core.labels import Labels, is_list
from nbstream.core.notes import NOTE_FIELDS, clean_tags, notes_of
from nbstream.core.rows import Row, canonical_row, checked_meta, plain_rows
from nbstream.core.times import clean_time
from nbstream.readers import fields
from nbstream.readers.fields import Role
from nbstream.readers.json_records import Record
from nbstream.readers.labelling import ticked
from nbstream.readers.options import FEEDS, NO_FIELD, Options
from nbstream.readers.parts import in_parts

#: Turns a record into canonical rows: none for an event that is no post. `--keep` looks in a row's
#: `fields`, or else in the record.
Shape = Callable[[Any], Iterable[Any]]

_MISSING = object()
_FAILURES_BEFORE_GIVING_UP = 20
_SENTENCE = re.compile(r"\w\s+\w+\s+\w|[^\W\x00-\u0dff]{6}")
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
    if given == NO_FIELD and given not in names:
        return None
    if role == "id" and given is None:
        return "id"
    at = fields.choose(names, role, given, required=False, noun="field")
    return given if at is None else names[at]


def _own_notes(record: dict[str, Any]) -> dict[str, Any]:
    """A record's `tags`, `by`, `time` and so on.

    Files that use those names for other things stay readable.
    """
    found = {}
    for name in NOTE_FIELDS.intersection(record):
        try:
            notes_of({name: record[name]})
            found[name] = record[name]
        except InputError:
            if name == "tags" and isinstance(record[name], dict):
                raise
    return found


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
        if not isinstance(record, dict) or (
            self._is_default and record.keys() <= _CANONICAL and not is_list(record.get("label"))
        ):
            return (record,)
        names = tuple(record)
        item = {"meta": record.get("meta"), "forget": record.get("forget")}
        used = []
        item |= _own_notes(record)
        for role, given in self._given.items():
            if role == "label" and (places := fields.label_places(names, given)):
                item[role] = ticked(
                    {names[at]: record[names[at]] for at in places}, self._options.label_threshold
                )
                continue
            path = _field(names, role, given)
            if path is not None and (value := dig(record, path, _MISSING)) is not _MISSING:
                item[role] = (
                    Labels(value)
                    if is_list(value) and (path == "labels" or len(value) > 1)
                    else value
                )
                used.append(f"{role} from {path!r}")
            elif role == "id" and path and given:
                raise fields.not_found(names, role, given, "field")
        if "text" not in item and not (item["forget"] or self._is_late_label(record, item)):
            raise fields.not_found(names, "text", self._options.text_field, "field")
        if not self._said:
            self._said = True
            self._options.say(", ".join(used))
        return (item,)

    def _is_late_label(self, record: dict[str, Any], item: dict[str, Any]) -> bool:
        """Whether a record without a text field means to label its id, and has no text under another key."""
        unknown = (
            value
            for name, value in record.items()
            if name not in _CANONICAL | NOTE_FIELDS and name not in self._given.values()
        )
        has_text = any(isinstance(value, str) and _SENTENCE.search(value) for value in unknown)
        return item.keys() >= {"id", "label"} and (
            self._options.text_field == NO_FIELD or not (has_text or self._options.text_field)
        )

    def columns(self, records: Sequence[Any]) -> list[list[Any]] | None:
        """The texts, labels and ids of objects that all have the same fields, none nested or special."""
        if any({".", ","} & {*(given or "")} for given in self._given.values()):
            return None
        if set(map(type, records)) != {dict} or len(kinds := set(map(tuple, records))) > 1:
            return None
        if not NOTE_FIELDS.isdisjoint(records[0]) or isinstance(records[0].get("labels"), list):
            return None
        try:
            [paths] = self({name: name for name in kinds.pop()})  # each role gets its field's name
        except InputError:
            return None
        if paths.get("meta") or paths.get("forget"):
            return None
        return [
            list(map(itemgetter(paths[role]), records)) if role in paths else []
            for role in ("text", "label", "id")
        ]


class _Reader:
    def __init__(self, source: str, shape: Shape, options: Options) -> None:
        self._source, self._shape, self._options = source, shape, options
        self._first_names: list[str] | None = None
        self._labelled = options.labels != "required"
        self._never_seen = dict.fromkeys(options.keep, "--keep") | dict.fromkeys(
            options.tag_fields, "--tag-field"
        )
        self._never_seen |= {options.time_field: "--time-field"} if options.time_field else {}

    def at_once(self, positions: Sequence[int], records: Sequence[Any]) -> list[Row] | None:
        if not (self._labelled and isinstance(self._shape, Objects)):
            return None
        texts, labels, ids = self._shape.columns(records) or ([], [], [])
        return plain_rows(
            positions, texts, [] if self._options.labels == "ignored" else labels, ids, self._source
        )

    def singly(self, records: Iterable[Record]) -> Iterator[Row | Failure]:
        for position, record in records:
            try:
                if isinstance(record, InputError):
                    raise record
                for item in self._shape(record):
                    yield self._row(position, record, item)
            except InputError as error:
                yield Failure(position, str(error), self._source)

    def _row(self, position: int, record: Any, item: Any) -> Row:
        options = self._options
        row = canonical_row(item, position, self._source)
        if row.action == "forget" and options.format in FEEDS:
            return row  # A deleted post is forgotten whatever the command.
        if options.labels == "ignored":
            row.drop_label()
        own = item.get("fields", record) if isinstance(item, dict) else {}
        if options.keep:
            row.meta = checked_meta({path: dig(own, path) for path in options.keep})
        if options.tag_fields or options.time_field:
            tags = (row.notes.tags or {}) | (
                clean_tags({path: dig(own, path) for path in options.tag_fields}) or {}
            )
            time = (
                clean_time(dig(own, options.time_field)) if options.time_field else row.notes.time
            )
            row.notes = replace(row.notes, tags=clean_tags(tags), time=time)
        if self._never_seen:
            self._never_seen = {
                path: flag
                for path, flag in self._never_seen.items()
                if dig(own, path, _MISSING) is _MISSING
            }
            self._first_names = self._first_names or list(own)
        if options.with_records:
            is_plain = isinstance(self._shape, Objects) and isinstance(record, dict) and record
            shown = record if is_plain else {"id": row.id, "text": row.text}
            row.record = list(shown), list(shown.values())
        if not self._labelled:
            self._labelled = row.action != "classify"
            names = list(record) if isinstance(record, dict) else ["text"]
            self._first_names = self._first_names or names
        return row

    def end(self) -> Iterator[Row]:
        """No more rows, but an error if labels or named fields were wanted and none came."""
        if self._first_names and self._never_seen:
            path, flag = min(self._never_seen.items())
            raise InputError(
                f"{self._source.rpartition(',')[0]}: no row has the field "
                f"{path!r} for {flag}; "
                f"the fields are {fields.listing(self._first_names)}"
            )
        if self._first_names and not self._labelled:
            problem = fields.not_found(
                self._first_names, "label", self._options.label_field, "field"
            )
            raise InputError(f"{self._source.rpartition(',')[0]}: no row has a label: {problem}")
        yield from ()


def object_rows(
    source: str, records: Iterable[Record], shape: Shape, options: Options
) -> Iterator[Row | Failure]:
    """If no early record can be read, the fault is in the options, and is said once."""
    reader, failures = _Reader(source, shape, options), list[Failure]()
    rows = chain(in_parts(records, reader.at_once, reader.singly, options), reader.end())
    for row in rows:
        if isinstance(row, Row):
            return chain(failures, [row], rows)
        failures.append(row)
        if len(failures) >= _FAILURES_BEFORE_GIVING_UP and len({f.reason for f in failures}) == 1:
            break
    if failures:
        raise InputError(str(failures[0]))
    return iter(())
