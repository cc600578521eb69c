"""Stream the records of JSON Lines and of JSON documents."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import ijson

from nbstream.core.errors import InputError
from nbstream.core.rows import JSON_ERRORS, decode_json, parse_json
from nbstream.readers.decoding import Text

#: A record's line or place in a list, with the record or with why it could not be parsed.
Record = tuple[int, Any]

_BLOCK = 1 << 20
_NAN = re.compile(r'(?<![\\:,\[\s])"\s*:\s*(NaN|-?Infinity)(?=\s*[,}])')
_X_ARCHIVE = re.compile(r"\s*window\.YTD\.tweets?\.part\d+\s*=")
_NO_DATA = (":", "id:", "retry:")
_WRAPPERS = ("items", "data", "rows", "records", "results")


def is_json(text: Text) -> bool:
    return re.match(r'\s*(\{\s*("|\}|$)|\[\s*(\{|"|\]\s*$|$))', text.start) is not None


def is_document(text: Text) -> bool:
    """Whether it is a list, or an object laid out over many lines, rather than JSON Lines."""
    return (
        is_x_archive(text)
        or re.match(r'\s*(\[|\{\s*\n|\{\s*"\w+"\s*:\s*\[\s*(\n|\{))', text.start) is not None
    )


def is_x_archive(text: Text) -> bool:
    return _X_ARCHIVE.match(text.start) is not None


def _parsed(line: str) -> Any:
    try:
        return parse_json(line)
    except InputError as error:
        return error


def line_records(text: Text) -> Iterator[Record]:
    first = 1
    for lines in text.blocks():
        try:
            yield from enumerate(list(map(decode_json, lines)), first)
        except JSON_ERRORS:
            yield from ((n, _parsed(line)) for n, line in enumerate(lines, first) if line.strip())
        first += len(lines)


def event_records(text: Text) -> Iterator[Record]:
    """The lines may be server-sent events. One that is not JSON becomes `{event, payload}`."""
    kind = ""
    for number, line in enumerate(text.lines(), 1):
        if line.startswith("event:"):
            kind = line.removeprefix("event:").strip()
        elif kind and line.startswith("data:") and not line[5:].lstrip().startswith("{"):
            yield number, {"event": kind, "payload": line[5:].strip()}
        elif line.strip() and not line.startswith(_NO_DATA):
            yield number, _parsed(line.removeprefix("data:"))


class _StrictJson:
    """A text as UTF-8, with null for each NaN that Python and pandas write as a field's value."""

    def __init__(self, text: Text) -> None:
        self._stream, self._rest = text.stream, ""

    def read(self, size: int) -> bytes:
        if not size:
            return b""
        # A block ends with an object, so that no field is cut in two.
        head, brace, rest = (self._rest + self._stream.read(size)).rpartition("}")
        block, self._rest = (head + brace, rest) if brace else (rest, "")
        return _NAN.sub('":null', block).encode()


def _with_floats(value: Any) -> Any:
    """ijson can give floats for fractions, but then refuses the integers that long ids are."""
    if isinstance(value, dict):
        return {name: own if type(own) is str else _with_floats(own) for name, own in value.items()}
    if isinstance(value, list):
        return list(map(_with_floats, value))
    return float(value) if isinstance(value, Decimal) else value


def _values(text: Text) -> Iterator[Any]:
    """The items of a top-level list, or top-level objects, without holding the whole document."""
    skipped = len(text.stream.read(found.end())) if (found := _X_ARCHIVE.match(text.start)) else 0
    count = 0
    prefix = "item" if text.start[skipped:].lstrip().startswith("[") else ""
    try:
        for value in ijson.items(_StrictJson(text), prefix, multiple_values=True, buf_size=_BLOCK):
            count += 1
            yield _with_floats(value)
    except (ijson.JSONError, RecursionError) as error:
        cause = (
            str(error).splitlines()[0].replace("parse error: premature EOF", "the list is cut off")
        )
        raise InputError(f"{text.name}, item {count + 1}: not valid JSON ({cause})") from None


def document_records(text: Text, *, unwraps: bool) -> Iterator[Record]:
    """If it `unwraps`, an object that holds a list of records stands for those."""

    def unwrapped(value: Any) -> list[Any]:
        if unwraps and isinstance(value, dict) and "text" not in value:
            lists = [value[key] for key in _WRAPPERS if isinstance(value.get(key), list)]
            return lists[0] if lists else [value]
        return [value]

    return enumerate((item for value in _values(text) for item in unwrapped(value)), 1)
