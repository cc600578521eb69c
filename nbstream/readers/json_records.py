"""Stream the records of JSON Lines and of JSON documents."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nbstream.errors import InputError
from nbstream.readers.decoding import Text
from nbstream.rows import parse_json

#: A record's line or place in a list, with the record or with why it could not be parsed.
Record = tuple[int, Any]

_BLOCK = 1 << 20
_LARGEST_VALUE = 256 << 20
_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")
_NO_DATA = (":", "event:", "id:", "retry:")
_WRAPPERS = ("items", "data", "rows", "records", "results")


def is_json(text: Text) -> bool:
    return re.match(r'\s*(\{\s*("|\}|$)|\[\s*(\{|"|\]\s*$|$))', text.start) is not None


def is_document(text: Text) -> bool:
    """Whether it is a list, or an object laid out over many lines, rather than JSON Lines."""
    return re.match(r'\s*(\[|\{\s*\n|\{\s*"\w+"\s*:\s*\[\s*(\n|\{))', text.start) is not None


def line_records(text: Text, *, events: bool) -> Iterator[Record]:
    """With `events`, the lines may be server-sent events, of which only the data counts."""
    for number, line in enumerate(text.lines(), 1):
        if line.isspace() or not line or (events and line.startswith(_NO_DATA)):
            continue
        try:
            yield number, parse_json(line.removeprefix("data:") if events else line)
        except InputError as error:
            yield number, error


def _values(text: Text) -> Iterator[Any]:
    """The items of a top-level list, or top-level objects, without holding the whole document."""
    decode, buffer, at, count, depth = json.JSONDecoder().raw_decode, "", 0, 0, 0
    while True:
        gap = _BETWEEN_VALUES.match(buffer, at)
        assert gap
        at, depth = gap.end(), depth + gap[0].count("[") - gap[0].count("]")
        try:
            value, at = decode(buffer, at)
        except (ValueError, RecursionError) as error:
            more = text.stream.read(max(_BLOCK, len(buffer) - at))
            if not more and at == len(buffer) and not depth:
                return
            if not more or len(buffer) - at > _LARGEST_VALUE:
                cause = (
                    getattr(error, "msg", "too deep") if at < len(buffer) else "the list is cut off"
                )
                raise InputError(
                    f"{text.name}, item {count + 1}: not valid JSON ({cause})"
                ) from None
            buffer, at = buffer[at:] + more, 0
        else:
            count += 1
            yield value


def document_records(text: Text) -> Iterator[Record]:
    def unwrapped(value: Any) -> list[Any]:
        if isinstance(value, dict) and "text" not in value:
            lists = [value[key] for key in _WRAPPERS if isinstance(value.get(key), list)]
            return lists[0] if lists else [value]
        return [value]

    return enumerate((item for value in _values(text) for item in unwrapped(value)), 1)
