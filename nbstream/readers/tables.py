"""Rows of cells to rows: pick the columns, and account for every line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from nbstream.core.errors import Failure, InputError
from nbstream.core.labels import Labels, is_list
from nbstream.core.notes import Notes, clean_tags
from nbstream.core.rows import Row, make_row, plain_rows
from nbstream.core.times import clean_time
from nbstream.readers import fields
from nbstream.readers.headers import Cells, Header
from nbstream.readers.labelling import as_number, ticked
from nbstream.readers.options import NO_FIELD, Options
from nbstream.readers.parts import in_parts

PREDICTION_COLUMNS = ["predicted_label", "confidence"]
#: How a cell begins that a spreadsheet would run. An apostrophe in front guards it.
FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")
_GUARD = re.compile(f"^'(?={FORMULA.pattern})")
_TOTALS = {"total", "totals", "grand total", "sum", "合计", "总计"}


class _Columns:
    def __init__(self, names: list[str], options: Options) -> None:
        self.text = fields.choose(names, "text", options.text_field, required=True) or 0
        self.label = None
        self.ticks = (
            [] if options.labels == "ignored" else fields.label_places(names, options.label_field)
        )
        self.tags = {
            name: fields.place_of(names, name, "--tag-field") for name in options.tag_fields
        }
        self.time = (
            fields.place_of(names, options.time_field, "--time-field")
            if options.time_field
            else None
        )
        if options.labels != "ignored" and not self.ticks:
            required = options.labels == "required" or options.label_field is not None
            self.label = fields.choose(names, "label", options.label_field, required=required)
        if self.label == self.text:
            raise InputError(f"column {names[self.text]!r} cannot be both the text and the label")
        id_field = None if options.id_field == NO_FIELD else options.id_field
        self.id = fields.choose(names, "id", id_field, required=id_field is not None)
        self.kept = {name: fields.place_of(names, name, "--keep") for name in options.keep}
        self.needed = 1 + max(
            self.text,
            self.label or 0,
            self.id or 0,
            self.time or 0,
            *self.ticks,
            *self.tags.values(),
            *self.kept.values(),
        )


class Table:
    """`source` is how a row's place is named, such as "posts.csv, line". `head` holds the first rows.

    With a `separator`, a text in the last column may hold it unquoted.
    """

    def __init__(
        self,
        source: str,
        header: Header,
        head: Sequence[Cells],
        options: Options,
        separator: str = "",
    ) -> None:
        self._source = source
        self._header = header
        self._options = options
        self._separator = separator
        names = self._names = header.names
        try:
            self._columns = columns = _Columns(names, options)
        except InputError as error:
            unnamed = not header.named and isinstance(error, fields.NoColumnError)
            hint = (
                ". If there is no header, give --text-field and --label-field by number" * unnamed
            )
            raise InputError(f"{source.rpartition(',')[0]}: {error}{hint}") from None
        below = [
            cells
            for line, cells in head
            if line > header.line and not isinstance(cells, str) and any(cells)
        ]
        # Unnamed columns at the end that are mostly empty are where texts have spilled.
        self._width = len(names)
        while not names[self._width - 1] and 2 * sum(
            any(c[self._width - 1 : self._width]) for c in below
        ) <= len(below):
            self._width -= 1
        # A row is known by its label or, failing that, by any column that holds only a few values.
        few = (
            at
            for at in range(self._width)
            if at != columns.text and 5 * len({str(c[at : at + 1]) for c in below}) <= len(below)
        )
        self._label_at = (
            columns.label
            if columns.label is not None
            else next(chain(fields.matches(names, "label", None), few), None)
        )
        self._labels = (
            {str(cells[self._label_at]).strip() for cells in below if len(cells) > self._label_at}
            if self._label_at is not None
            else set()
        )
        # `classify --output` wrote the file, and guarded its cells.
        self._own_from = next(
            (at for at in range(len(names)) if names[at : at + 2] == PREDICTION_COLUMNS), None
        )
        self._passed_over = Counter[str]()

    def describe(self) -> None:
        chosen = {"text": self._columns.text, "label": self._columns.label, "id": self._columns.id}
        self._options.say(
            ", ".join(
                f"{role} from {self._names[at]!r}" for role, at in chosen.items() if at is not None
            )
        )

    def rows(self, cells: Iterable[Cells]) -> Iterator[Row | Failure]:
        return chain(
            in_parts(cells, self._at_once, self._singly, self._options), self._say_passed_over()
        )

    def are_rows(self, lines: list[str]) -> bool:
        """Whether lines that a quote or a carriage return joins would be rows of their own."""
        split = [line.rstrip("\n").split(self._separator) for line in lines if line.strip()]
        if self._separator == "\t" or self._label_at is None:
            fits = [
                len(cells) == len(self._names) > 1 + (self._separator != "\t") for cells in split
            ]
        else:
            at = self._label_at - len(self._names) * (self._label_at > self._columns.text)
            fits = [
                len(cells) >= len(self._names) and cells[at].strip() in self._labels
                for cells in split
            ]
        return len(split) > 1 and fits[0] and 10 * sum(fits) >= 9 * len(fits)

    def _say_passed_over(self) -> Iterator[Row]:
        for what, count in self._passed_over.items():
            self._options.say(f"skipped {count:,} line{'s' * (count > 1)} {what}")
        yield from ()

    def _at_once(self, lines: Sequence[int], table: Sequence[Any]) -> list[Row] | None:
        if (
            self._own_from is not None
            or self._columns.ticks
            or lines[0] <= self._header.line
            or str in set(map(type, table))
        ):
            return None
        if set(map(len, table)) != {self._width}:
            return None
        wanted = self._columns.text, self._columns.label, self._columns.id
        texts, labels, ids = ([] if at is None else [cells[at] for cells in table] for at in wanted)
        if any(map(is_list, labels[:1])):
            return None
        rows = plain_rows(lines, texts, labels, ids, self._source)
        is_odd = (
            not rows or self._names[self._columns.text] in texts or not all(map(str.strip, texts))
        )
        return None if is_odd else rows

    def _singly(self, rows: Iterable[Cells]) -> Iterator[Row | Failure]:
        for line, cells in rows:
            try:
                if line != self._header.line and self._holds_a_row(line, cells):
                    yield self._row(line, self._fitted(cells))
            except InputError as error:
                yield Failure(line, str(error), self._source)

    def _holds_a_row(self, line: int, cells: Sequence[Any] | str) -> bool:
        stripped = [cells] if isinstance(cells, str) else [str(cell).strip() for cell in cells]
        if not any(stripped):
            return len(self._names) == 1 and cells == [""] and line > self._header.line > 0
        if stripped == self._names and self._header.line:  # Files were joined.
            self._passed_over["with the header again"] += 1
            return False
        if line < self._header.line and not self._is_data(stripped):
            self._passed_over["above the header"] += 1
            return False
        if isinstance(cells, str):
            raise InputError(cells)
        if self._is_total(stripped):
            self._passed_over["with totals"] += 1
            return False
        return True

    def _is_total(self, cells: list[str]) -> bool:
        """Whether the row sums up the label columns, as the last of a spreadsheet may."""
        columns = self._columns
        return (
            len(cells) >= columns.needed
            and any((as_number(cells[at]) or 0) > 1 for at in columns.ticks)
            and cells[columns.text].casefold().rstrip(":") in _TOTALS
        )

    def _is_data(self, cells: list[str]) -> bool:
        """Whether a row above the header is one that sorting has put there, and not a title."""
        if len(cells) < self._width or not cells[self._columns.text]:
            return False
        is_full = self._width > 2 and all(cells[: self._width])
        return is_full or (self._label_at is not None and cells[self._label_at] in self._labels)

    def _fitted(self, cells: Sequence[Any]) -> Sequence[Any]:
        """A row's cells, with a text that has spilled put together again."""
        width, extra = self._width, list(cells[self._width :])
        while extra and not str(extra[-1]).strip():
            extra.pop()
        if extra and self._separator and self._columns.text == width - 1:
            return [*cells[: width - 1], self._separator.join([cells[width - 1], *extra])]
        # A workbook's cells cannot spill.
        is_note = len(cells) <= len(self._names) and not self._separator
        if len(cells) < self._columns.needed or (extra and not is_note):
            cause = "; a text that holds the separator must be in quotes" * bool(extra)
            size = min(len(cells), width + len(extra))
            raise InputError(
                f"the row has {size} cell{'s' * (size > 1)} and the "
                f"{'header' if self._header.line else 'others'} {width}{cause}"
            )
        return cells

    def _row(self, line: int, cells: Sequence[Any]) -> Row:
        columns = self._columns
        if self._own_from is not None:
            cells = [_GUARD.sub("", cell) if isinstance(cell, str) else cell for cell in cells]
        label = None if columns.label is None else cells[columns.label]
        if columns.ticks:
            label = ticked(
                {self._names[at]: cells[at] for at in columns.ticks}, self._options.label_threshold
            )
        elif is_list(label) and self._names[columns.label or 0] == "labels":
            label = Labels(label or ())
        row = make_row(
            cells[columns.text],
            label,
            None if columns.id is None else cells[columns.id],
            {key: cells[at] for key, at in columns.kept.items()} if columns.kept else None,
            line,
            self._source,
        )
        if columns.tags or columns.time is not None:
            tags = clean_tags({name: cells[at] for name, at in columns.tags.items()})
            row.notes = Notes(
                tags=tags, time=0 if columns.time is None else clean_time(cells[columns.time])
            )
        if self._options.with_records:
            row.record = self._names[: self._own_from], cells
        return row
