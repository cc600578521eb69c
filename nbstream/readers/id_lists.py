"""Lists of ids, in a file or a pipe."""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from nbstream.core.errors import InputError
from nbstream.readers import dialects, fields, json_records
from nbstream.readers.decoding import Source, Text
from nbstream.readers.objects import dig


def _from_json(text: Text) -> Iterator[object]:
    is_document = json_records.is_document(text)
    records = (
        json_records.document_records(text, unwraps=True)
        if is_document
        else json_records.line_records(text)
    )
    for place, record in records:
        if isinstance(record, InputError) or (isinstance(record, dict) and "id" not in record):
            raise InputError(
                f'{text.name}, {"item" if is_document else "line"} {place} has no "id"'
            )
        yield dig(record, "id", record)


def _ids(text: Text, *, is_table: bool) -> Iterator[object]:
    if json_records.is_json(text) or text.start.lstrip().startswith("["):
        return _from_json(text)
    first = next(filter(str.strip, text.head), "")
    dialect = dialects.Dialect(max(dialects.separators([]), key=first.count))
    rows = (cells for _, cells in dialects.split(text.blocks(), dialect) if any(cells))
    names = next(dialects.split([[first]], dialect))[1]
    found = fields.matches(names, "id", "id") or [
        at for at, name in enumerate(names) if name.lower().endswith("_id")
    ]
    if len(found) == 1:
        next(rows)
        return (
            cells[found[0]]
            for cells in rows
            if len(cells) > found[0] and not isinstance(cells, str)
        )
    if is_table and len(names) > 1:
        raise InputError(f"{text.name} has no column 'id' among {fields.listing(names)}")
    return (line.strip().strip('"' * is_table) for line in text.lines() if line.strip())


def expanded(arguments: Iterable[str], say: Callable[[str], None]) -> Iterator[object]:
    """Each argument is an id, unless it is "-" or names a file."""
    for argument in arguments:
        if argument == "-":
            yield from _ids(Text(Source("stdin", sys.stdin.buffer), None), is_table=False)
        elif len(argument) < 255 and Path(argument).is_file():
            say(f"{argument}: a file of ids")
            with Path(argument).open("rb") as file:
                yield from _ids(
                    Text(Source(argument, file), None),
                    is_table=argument.lower().endswith((".csv", ".tsv")),
                )
        else:
            yield argument
