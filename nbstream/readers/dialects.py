"""Split lines into cells, and find out how a file separates and quotes them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from nbstream.core.rows import MAX_TEXT_LENGTH
from nbstream.readers.headers import Cells

_USUAL_SEPARATORS = (",", "\t", ";", "|")
_PUNCTUATION_RUN = re.compile(r"[!#$%*+:;<=>@^_|~]{2,5}|[\x01\x1f]")
# The csv module takes a carriage return for the end of a row, so it is hidden from it as this.
_HIDDEN_RETURN = "\ufdd0"
_CSV_ERRORS = {
    "unexpected end": "a quote is never closed",
    "field larger": f"a cell is over the limit of {MAX_TEXT_LENGTH:,} characters, or a quote is never closed",
    "expected after": 'a quote is never closed, or one inside a quoted cell is not doubled ("")',
}

csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_LENGTH))


class Dialect(NamedTuple):
    """`quote` is empty for a file without quoting. If it is `padded`, a space follows each separator."""

    separator: str
    quote: str = '"'
    padded: bool = False

    def unquoted(self, line: str) -> list[str]:
        return (
            line.rstrip("\n")
            .replace(_HIDDEN_RETURN, "\n")
            .replace("\r", "\n")
            .split(self.separator)
        )


def split(
    blocks: Iterable[list[str]],
    dialect: Dialect,
    are_rows: Callable[[list[str]], bool] = lambda _: False,
) -> Iterator[Cells]:
    """Split lines into cells. A broken quote costs its own line only: the rest are read again.

    Two stray quotes can make one cell of many lines. If those `are_rows`, the first quote is text.
    """
    if not dialect.quote or len(dialect.separator) > 1:
        yield from enumerate(map(dialect.unquoted, chain.from_iterable(blocks)), 1)
        return
    source, kept, has_returns = iter(blocks), list[str](), False
    first_kept = number = 1

    def feed() -> Iterator[list[str]]:
        nonlocal first_kept, has_returns
        yield kept[number - first_kept :]
        for block in source:
            hides = "\r" in "".join(block)
            lines = [line.replace("\r", _HIDDEN_RETURN) for line in block] if hides else block
            del kept[: number - first_kept]
            first_kept, has_returns = number, has_returns or hides
            kept.extend(lines)
            yield lines

    while True:
        start, problem = number, ""
        options = {
            "delimiter": dialect.separator,
            "quotechar": dialect.quote,
            "skipinitialspace": dialect.padded,
        }
        reader = csv.reader(chain.from_iterable(feed()), strict=True, **options)  # type: ignore[arg-type]
        try:
            for cells in reader:
                end = start + reader.line_num
                if end - number > 1 and are_rows(kept[number - first_kept : end - first_kept]):
                    break
                yield (
                    number,
                    [cell.replace(_HIDDEN_RETURN, "\n") for cell in cells]
                    if has_returns
                    else cells,
                )
                number = end
            else:
                return
        except csv.Error as error:
            if dialect.separator != "\t":  # Most TSV is written without quoting.
                problem = next(
                    (cause for part, cause in _CSV_ERRORS.items() if part in str(error)), str(error)
                )
        yield number, problem or dialect.unquoted(kept[number - first_kept])
        number += 1


def regularity(rows: Iterable[Cells]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, unless that is one, and that number."""
    widths = Counter(len(cells) for _, cells in rows if not isinstance(cells, str) and any(cells))
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return count * (width > 1), width


def separators(head: list[str]) -> list[str]:
    """The usual ones, and any other, such as `_!_`, that every line has equally often."""
    lines = [line for line in head[:30] if line.strip()]
    runs = dict.fromkeys(_PUNCTUATION_RUN.findall(lines[0])) if len(lines) > 1 else {}
    return [
        *_USUAL_SEPARATORS,
        *(run for run in runs if len({line.count(run) for line in lines}) == 1),
    ]


def quoting(head: list[str], separator: str) -> Dialect:
    """How the first lines quote their cells."""
    double = Dialect(separator)
    single = Dialect(separator, "'")
    edge = re.escape(separator)
    text = "".join(head)
    if separator == "\t" and any(_has_bare_quote(line) for line in head) and '""' not in text:
        return Dialect(separator, "")
    # Single quotes must earn their place, since many texts begin or end with an apostrophe.
    guards_something = re.search(
        f"(^|{edge})'[^'\n]*({edge}|\")[^'\n]*'($|{edge})", text, re.MULTILINE
    )
    if guards_something and not re.search(f'(^|{edge})"', text, re.MULTILINE):
        scores = [regularity(split([head], dialect))[0] for dialect in (single, double)]
        return single if scores[0] >= scores[1] else double
    return double


def _has_bare_quote(line: str) -> bool:
    """Whether a quote stands inside a cell, where a program that quotes would have doubled it."""
    return any('"' in cell[1:-1] for cell in line.strip().split("\t"))
