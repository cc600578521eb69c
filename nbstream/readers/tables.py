"""Rows of cells to rows: find the header, which may stand under a title, and pick the columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from nbstream.errors import Failure, InputError
from nbstream.readers import fields
from nbstream.readers.options import Options
from nbstream.rows import Row, make_row

HEADER_WITHIN = 30  # rows
PREDICTION_COLUMNS = ["predicted_label", "confidence"]
#: How a cell begins that a spreadsheet would run. An apostrophe in front guards it.
FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")
_GUARD = re.compile(f"^'(?={FORMULA.pattern})")

#: A row's line number with its cells, or with why it could not be split.
Cells = tuple[int, Sequence[Any] | str]


class Header(NamedTuple):
    """Sorts best last: by how many wanted columns it names, then by width, then earliest."""

    named: int
    filled: int
    earliness: int
    cells: list[str]


def find_header(head: Iterable[Cells], options: Options) -> Header | None:
    """The likeliest header among the first rows."""
    found: list[Header] = []
    for line, cells in head:
        names = [] if isinstance(cells, str) else [str(cell).strip() for cell in cells]
        if filled := sum(map(bool, names)):
            has_text = bool(fields.matches(names, "text", options.text_field))
            has_label = bool(fields.matches(names, "label", options.label_field))
            # A text such as "nice review" ends in a usual name too, but not beside a label's name.
            exact = options.text_field or any(
                len(n.split()) == 1 and fields.matches([n], "text", None) for n in names
            )
            if found and not (has_label and has_text) and not exact:
                has_text = has_label = False
            found.append(Header(2 * has_text + has_label, filled, -line, names))
    return max(found, default=None)


def by_number(options: Options) -> bool:
    """Whether the user names the columns by their numbers, from 1."""
    return (options.text_field or "").isdecimal()


def header_options(options: Options) -> Options:
    """The options to look for a header with: a column's number is no name to look for."""
    return replace(options, text_field=None, label_field=None) if by_number(options) else options


def numbered(found: Header) -> Header:
    """The columns by number. What was found is skipped only if it surely is a header."""
    if found.cells[-2:] != ["0", "1"] or found.cells[0] not in ("", "0"):  # as pandas names them
        names = [str(number) for number in range(1, len(found.cells) + 1)]
        return Header(3, len(names), found.earliness if found.named == 3 else 0, names)
    return found


class _Columns:
    def __init__(self, names: list[str], options: Options) -> None:
        self.text = fields.choose(names, "text", options.text_field, required=True) or 0
        self.label = None
        if options.labels != "ignored":
            required = options.labels == "required" or options.label_field is not None
            self.label = fields.choose(names, "label", options.label_field, required=required)
        if self.label == self.text:
            raise InputError(f"column {names[self.text]!r} cannot be both the text and the label")
        self.id = fields.choose(
            names, "id", options.id_field, required=options.id_field is not None
        )
        self.kept = {}
        for name in options.keep:
            if not (found := fields.matches(names, "id", name)):
                raise InputError(
                    f"no column {name!r} to --keep; the columns are {fields.listing(names)}"
                )
            self.kept[name] = found[0]
        self.needed = 1 + max(self.text, self.label or 0, self.id or 0, *self.kept.values())


def table_rows(
    name: str, source: str, rows: Iterable[Cells], header: Header, options: Options
) -> Iterator[Row | Failure]:
    """`source` is how a row's place is named, such as "posts.csv, line"."""
    names, width = header.cells, len(header.cells)
    try:
        columns = _Columns(names, options)
    except InputError as error:
        unnamed = not header.named and isinstance(error, fields.NoColumnError)
        hint = ". If there is no header, give --text-field and --label-field by number" * unnamed
        raise InputError(f"{name}: {error}{hint}") from None
    chosen = {"text": columns.text, "label": columns.label, "id": columns.id}
    options.say(
        ", ".join(f"{role} from {names[at]!r}" for role, at in chosen.items() if at is not None)
    )

    text, label, identifier, kept = columns.text, columns.label, columns.id, columns.kept
    guarded = names[-2:] == PREDICTION_COLUMNS  # written by `classify --output`
    header_line, text_name = -header.earliness, names[text]
    for line, cells in rows:
        if line <= header_line:
            continue
        if isinstance(cells, str):
            yield Failure(line, cells, source)
            continue
        if len(cells) != width or cells[text] == text_name or not str(cells[text]).strip():
            stripped = [str(cell).strip() for cell in cells]
            if stripped == names or not (any(stripped) or (width == 1 and cells == [""])):
                continue  # a blank row, or the header again where files were joined
            if len(cells) < columns.needed or any(stripped[width:]):
                cause = "; a text that holds the separator must be in quotes" * (len(cells) > width)
                yield Failure(
                    line, f"the row has {len(cells)} cells and the header {width}{cause}", source
                )
                continue
        if guarded:
            cells = [_GUARD.sub("", cell) if isinstance(cell, str) else cell for cell in cells]  # noqa: PLW2901
        try:
            row = make_row(
                cells[text],
                None if label is None else cells[label],
                None if identifier is None else cells[identifier],
                {key: cells[at] for key, at in kept.items()} if kept else None,
                line,
                source,
            )
        except InputError as error:
            yield Failure(line, str(error), source)
            continue
        if options.with_records:
            row.record = names[:-2] if guarded else names, cells
        yield row
