"""CSV with any common separator, label-tab-text, and one text a line."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import median

from nbstream.core.errors import Failure, InputError
from nbstream.core.rows import MAX_TEXT_LENGTH, Row, make_row
from nbstream.readers.decoding import Text
from nbstream.readers.options import Options
from nbstream.readers.tables import HEADER_WITHIN, Cells, Header, find_header

_SEPARATORS = ",\t;|"
_CSV_ERRORS = {
    "unexpected end": "a quote is never closed",
    "field larger": f"a cell is over the limit of {MAX_TEXT_LENGTH:,} characters, or a quote is never closed",
    "expected after": 'a quote is never closed, or one inside a quoted cell is not doubled ("")',
}

csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_LENGTH))


def split(blocks: Iterable[list[str]], separator: str, *, padded: bool = False) -> Iterator[Cells]:
    """Split lines into cells. A broken quote costs its own line only: the rest are read again."""
    source, kept = iter(blocks), list[str]()
    first_kept = number = 1

    def feed() -> Iterator[list[str]]:
        nonlocal first_kept
        yield kept[number - first_kept :]
        for block in source:
            del kept[: number - first_kept]
            first_kept = number
            kept.extend(block)
            yield block

    while True:
        lines, start = chain.from_iterable(feed()), number
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
        try:
            for cells in reader:
                yield number, cells
                number = start + reader.line_num
        except csv.Error as error:
            if separator == "\t":  # most TSV is written without quoting
                yield number, kept[number - first_kept].rstrip("\n").split("\t")
            else:
                causes = (cause for part, cause in _CSV_ERRORS.items() if part in str(error))
                yield number, next(causes, str(error))
            number += 1
        else:
            return


def sniff(text: Text, options: Options, separators: str = _SEPARATORS) -> tuple[str, Header | None]:
    """The separator under which the first lines have the likeliest header, and that header."""
    tried = []
    for separator in separators:
        head = list(islice(split([text.head], separator, padded=True), HEADER_WITHIN))
        if header := find_header(head, options):
            widths = Counter(
                len(cells) for _, cells in head if cells and not isinstance(cells, str)
            )
            width, rows = widths.most_common(1)[0]
            if not header.named:  # for the message that lists the columns
                line, cells = next(
                    (n, c) for n, c in head if len(c) == width and not isinstance(c, str)
                )
                header = Header(0, width, -line, [cell.strip() for cell in cells])
            tried.append(((header.named, rows * (width > 1), header.filled), separator, header))
    return max(tried, key=lambda each: each[0])[1:] if tried else (",", None)


def looks_labelled(text: Text) -> bool:
    """Whether the first lines are label, tab, text, with no header."""
    lines = [line.strip("\n ") for line in text.head if line.strip()]
    pairs = [line.split("\t") for line in lines if "\t" in line]
    if 2 * len(pairs) <= len(lines) - 1 or not pairs or median(map(len, pairs)) != 2:
        return False
    before, after = (median(len(pair[side].split()) for pair in pairs) for side in (0, 1))
    if before > max(2, after) or all(pair[1].strip().isdecimal() for pair in pairs[-5:]):
        return False  # text, tab, label
    if len(pairs) < 5:
        return True
    labels = Counter(pair[0] for pair in pairs)
    first_is_header = (
        labels[pairs[0][0]] == 1 and pairs[0][1].isascii() and pairs[0][1].isidentifier()
    )
    if first_is_header and median(pair[1].count(" ") for pair in pairs) > 0:
        return False
    return len(labels) <= len({pair[1] for pair in pairs})


def line_rows(text: Text, options: Options, *, labelled: bool) -> Iterator[Row | Failure]:
    options.say("label, tab, text" if labelled else "one text a line")
    source, names = f"{text.name}, line", ["label", "text"] if labelled else ["text"]
    for number, line in enumerate(text.lines(), 1):
        if line.isspace() or not line:
            continue
        cells = line.rstrip("\n").split("\t", 1) if labelled else [line.rstrip("\n")]
        try:
            if len(cells) < len(names) and options.labels == "required":
                raise InputError("there is no tab between a label and a text")
            label = cells[0] if len(cells) > 1 and options.labels != "ignored" else None
            row = make_row(cells[-1], label, None, None, number, source)
        except InputError as error:
            yield Failure(number, str(error), source)
            continue
        if options.with_records:
            row.record = names[-len(cells) :], cells
        yield row
