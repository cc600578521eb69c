"""Tables in text files, with or without a header, and files with one text a line."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import median

from nbstream.core.errors import Failure, InputError
from nbstream.core.rows import Row, make_row
from nbstream.readers import dialects, label_studio
from nbstream.readers.decoding import Text
from nbstream.readers.dialects import Dialect
from nbstream.readers.headers import (
    HEAD_ROWS,
    HEADER_WITHIN,
    Cells,
    Header,
    by_number,
    find_header,
    numbered,
)
from nbstream.readers.options import Options
from nbstream.readers.tables import Table

Rows = Iterator[Row | Failure]

_FASTTEXT_LABEL = re.compile(r"(?:^|\s)__label__(\S+)(?: ,(?= ))?")


def _head(text: Text, dialect: Dialect, count: int = HEAD_ROWS) -> list[Cells]:
    return list(islice(dialects.split([text.head], dialect), count))


def _sniff(text: Text, options: Options) -> tuple[Dialect, Header] | None:
    """The dialect under which the first lines have the likeliest header, and that header."""
    tried = []
    for separator in [options.delimiter] if options.delimiter else dialects.separators(text.head):
        dialect = dialects.quoting(text.head, separator)
        head = _head(text, dialect._replace(padded=separator != " "), HEADER_WITHIN)
        if header := find_header(head, options):
            rows, width = dialects.regularity(head)
            if not header.named:  # This is for the message that lists the columns.
                line, cells = next(
                    (n, c) for n, c in head if len(c) == width and not isinstance(c, str)
                )
                header = Header([cell.strip() for cell in cells], line, 0)
            is_padded = header.named and f"{separator} " in text.head[header.line - 1]
            tried.append(
                (
                    (header.named, rows, header.rank[1]),
                    dialect._replace(padded=bool(is_padded)),
                    header,
                )
            )
    return max(tried, key=lambda each: each[0])[1:] if tried else None


def _looks_labelled(text: Text) -> bool:
    """Whether the first lines are label, tab, text, with no header."""
    lines = [line.strip("\n ") for line in text.head if line.strip()]
    pairs = [line.split("\t") for line in lines if "\t" in line]
    if 2 * len(pairs) <= len(lines) - 1 or not pairs or median(map(len, pairs)) != 2:
        return False
    before, after = (median(len(pair[side].split()) for pair in pairs) for side in (0, 1))
    labels, texts = (Counter(pair[side] for pair in pairs) for side in (0, 1))
    is_backwards = len(labels) > len(texts) and (before >= after or len(pairs) >= 5)
    if (
        is_backwards
        or before > max(2, after)
        or all(pair[1].strip().isdecimal() for pair in pairs[-5:])
    ):
        return False
    first_is_header = (
        labels[pairs[0][0]] == 1 and pairs[0][1].isascii() and pairs[0][1].isidentifier()
    )
    return not (len(pairs) >= 5 and first_is_header and after > 1)


def _is_plain(names: Sequence[str]) -> bool:
    """Whether these read as column names, unlike the parts of "Thanks, great review"."""
    return not any(" " in name for name in names)


def table_or_lines(
    text: Text, options: Options, notes: label_studio.Notes, *, is_table: bool
) -> Rows:
    """If it `is_table`, its name or an option says so. Otherwise only a header makes it one."""
    if (sniffed := _sniff(text, options)) is None:
        return iter(())
    dialect, header = sniffed
    if label_studio.is_flat_export(header.names):
        cells = dialects.split(text.blocks(), dialect)
        return label_studio.table_rows(f"{text.name}, line", header, cells, options, notes)
    on_top = header.line == next(number for number, line in enumerate(text.head, 1) if line.strip())
    usual = header.named == 3 or (
        header.named == 2 and (is_table or (on_top and _is_plain(header.names)))
    )
    if not usual and not (options.text_field or options.label_field):
        has_own_labels = not (options.label or options.labels_file)
        if has_own_labels and not (header.named == 1 and on_top) and _looks_labelled(text):
            return labelled_lines(text, options)
        if not is_table and (options.labels != "required" or len(header.names) == 1):
            return plain_lines(text, options)
    head = _head(text, dialect)
    header = numbered(header, head, options) if by_number(options) else header
    table = Table(f"{text.name}, line", header, head, options, dialect.separator)
    table.describe()
    return table.rows(dialects.split(text.blocks(table.are_rows), dialect, table.are_rows))


def _refuse_columns(text: Text, options: Options) -> None:
    if options.id_field or options.keep:
        raise InputError(f"{text.name} has no header, so no column for --id-field or --keep")


def labelled_lines(text: Text, options: Options) -> Rows:
    _refuse_columns(text, options)
    options.say("label, tab, text")
    # Such a file is seldom quoted, and then shows it by a quoted label or a doubled quote.
    is_quoted = re.search(r'^"[^"\t]*"\t|\t"[^"]*""', text.start, re.MULTILINE)
    dialect = dialects.quoting(text.head, "\t") if is_quoted else Dialect("\t", "")
    unnamed = replace(options, text_field=None, label_field=None)
    table = Table(
        f"{text.name}, line", Header(["label", "text"], 0, 3), _head(text, dialect), unnamed, "\t"
    )
    cells = dialects.split(text.blocks(table.are_rows), dialect, table.are_rows)
    if options.labels != "required":  # A line without a tab is a text without a label.
        cells = ((line, ["", *own] if len(own) == 1 else own) for line, own in cells)
    return table.rows(cells)


def is_fasttext(text: Text) -> bool:
    return bool(_FASTTEXT_LABEL.search(next(filter(str.strip, text.head), "")))


def plain_lines(text: Text, options: Options, *, fasttext: bool = False) -> Rows:
    """A text a line. In fastText's format, a line's labels are its words that begin with `__label__`."""
    _refuse_columns(text, options)
    if options.labels == "required" and not fasttext:
        raise InputError(
            f"{text.name} has one text a line and no labels; give them all one with --label, "
            "or name a file of labels with --labels-file"
        )
    options.say("fastText's lines" if fasttext else "one text a line")
    source = f"{text.name}, line"
    for number, line in enumerate(text.lines(), 1):
        if line.isspace() and not options.labels_file:
            continue
        labels = _FASTTEXT_LABEL.findall(line) if fasttext else []
        content = (
            _FASTTEXT_LABEL.sub("", line).strip()
            if labels
            else line.rstrip("\n").replace("\r", "\n")
        )
        try:
            row = make_row(
                content,
                labels if labels and options.labels != "ignored" else None,
                None,
                None,
                number,
                source,
            )
        except InputError as error:
            yield Failure(number, str(error), source)
            continue
        if options.with_records:
            row.record = ["text"], [content]
        yield row
