"""Rows of cells to rows: find the header, which may stand under a title, and pick the columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from nbstream.core.errors import Failure, InputError
from nbstream.core.rows import Row, make_row, plain_rows
from nbstream.readers import fields
from nbstream.readers.options import Options
from nbstream.readers.parts import in_parts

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


class _Table:
    def __init__(self, source: str, header: Header, columns: _Columns, options: Options) -> None:
        self._source, self._columns, self._with_records = source, columns, options.with_records
        self._names, self._header_line = header.cells, -header.earliness
        self._guarded = header.cells[-2:] == PREDICTION_COLUMNS  # written by `classify --output`

    def at_once(self, lines: Sequence[int], table: Sequence[Any]) -> list[Row] | None:
        if self._guarded or lines[0] <= self._header_line or str in set(map(type, table)):
            return None
        if set(map(len, table)) != {len(self._names)}:
            return None
        wanted = self._columns.text, self._columns.label, self._columns.id
        texts, labels, ids = ([] if at is None else [cells[at] for cells in table] for at in wanted)
        rows = plain_rows(lines, texts, labels, ids, self._source)
        is_odd = (
            not rows or self._names[self._columns.text] in texts or not all(map(str.strip, texts))
        )
        return None if is_odd else rows

    def singly(self, rows: Iterable[Cells]) -> Iterator[Row | Failure]:
        for line, cells in rows:
            try:
                if line > self._header_line and self._holds_a_row(cells):
                    yield self._row(line, cells)
            except InputError as error:
                yield Failure(line, str(error), self._source)

    def _holds_a_row(self, cells: Sequence[Any] | str) -> bool:
        if isinstance(cells, str):
            raise InputError(cells)
        names, width, text = self._names, len(self._names), self._columns.text
        if len(cells) != width or cells[text] == names[text] or not str(cells[text]).strip():
            stripped = [str(cell).strip() for cell in cells]
            if stripped == names or not (any(stripped) or (width == 1 and cells == [""])):
                return False  # a blank row, or the header again where files were joined
            if len(cells) < self._columns.needed or any(stripped[width:]):
                cause = "; a text that holds the separator must be in quotes" * (len(cells) > width)
                raise InputError(f"the row has {len(cells)} cells and the header {width}{cause}")
        return True

    def _row(self, line: int, cells: Sequence[Any]) -> Row:
        columns = self._columns
        if self._guarded:
            cells = [_GUARD.sub("", cell) if isinstance(cell, str) else cell for cell in cells]
        row = make_row(
            cells[columns.text],
            None if columns.label is None else cells[columns.label],
            None if columns.id is None else cells[columns.id],
            {key: cells[at] for key, at in columns.kept.items()} if columns.kept else None,
            line,
            self._source,
        )
        if self._with_records:
            row.record = self._names[:-2] if self._guarded else self._names, cells
        return row


def table_rows(
    name: str, source: str, rows: Iterable[Cells], header: Header, options: Options
) -> Iterator[Row | Failure]:
    """`source` is how a row's place is named, such as "posts.csv, line"."""
    names = header.cells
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
    table = _Table(source, header, columns, options)
    return in_parts(rows, table.at_once, table.singly, options)
