"""Find a table's header, which may stand under a title, or number its columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from nbstream.readers import fields
from nbstream.readers.options import Options

HEADER_WITHIN = 30  # rows
HEAD_ROWS = 500

#: A row's line number with its cells, or with why it could not be split.
Cells = tuple[int, Sequence[Any] | str]


class Header(NamedTuple):
    """`named` is 2 for a text column and 1 for a label column, summed. `line` is 0 if there is no header."""

    names: list[str]
    line: int
    named: int

    @property
    def rank(self) -> tuple[int, int, int]:
        return self.named, sum(map(bool, self.names)), -self.line


def by_number(options: Options) -> bool:
    """Whether the user names the columns by their numbers, from 1."""
    return (options.text_field or "").isdecimal()


def find_header(head: Iterable[Cells], options: Options) -> Header | None:
    """The likeliest header among the first rows."""
    text_field, label_field = (
        (None, None) if by_number(options) else (options.text_field, options.label_field)
    )
    found: list[Header] = []
    for line, cells in head:
        if (
            len(found) < HEADER_WITHIN
            and not isinstance(cells, str)
            and any(names := [str(c).strip() for c in cells])
        ):
            has_text = bool(fields.matches(names, "text", text_field))
            has_label = bool(fields.matches(names, "label", label_field))
            # A text such as "nice review" ends in a usual name too, but not beside a label's name.
            exact = text_field or any(
                len(n.split()) == 1 and fields.matches([n], "text", None) for n in names
            )
            if found and not (has_label and has_text) and not exact:
                has_text = has_label = False
            found.append(Header(names, line, 2 * has_text + has_label))
    return max(found, key=lambda header: header.rank, default=None)


def numbered(found: Header, head: Sequence[Cells], options: Options) -> Header:
    """The columns by number. A first row is passed over only if it surely is a header."""
    if found.names[-2:] == ["0", "1"] and found.names[0] in ("", "0"):  # pandas names them so.
        return found
    rows = [(line, cells) for line, cells in head if not isinstance(cells, str) and any(cells)]
    wanted = [
        int(field)
        for field in (options.text_field, options.label_field)
        if field and field.isdecimal()
    ]
    # Rows with more cells than the fewest have unquoted separators in their last column.
    width = min(
        (len(cells) for _, cells in rows if len(cells) >= max(wanted)), default=len(found.names)
    )
    names = [str(number) for number in range(1, width + 1)]
    if found.named != 3:
        found = Header([str(cell).strip() for cell in rows[0][1]], rows[0][0], 0)
        if not _names_columns([cells for _, cells in rows], wanted):
            return Header(names, 0, 3)
    unnamed = len(found.names) - len("".join("x" if name else " " for name in found.names).rstrip())
    return Header(names[: len(found.names) - unnamed] + [""] * unnamed, found.line, 3)


def _names_columns(rows: Sequence[Sequence[Any]], wanted: Sequence[int]) -> bool:
    """Whether the first row has single words where the others have sentences and labels that repeat."""
    if len(wanted) < 2 or not all(len(cells) >= max(wanted) for cells in rows):
        return False
    texts, labels = ([str(cells[at - 1]).strip() for cells in rows] for at in wanted)
    counts = Counter(labels)
    is_name = texts[0].isascii() and texts[0].isidentifier() and labels[0].isidentifier()
    are_sentences = (
        sum(not (text.isascii() and text.isidentifier()) for text in texts) > len(texts) / 2
    )
    return (
        is_name
        and are_sentences
        and counts[labels[0]] == 1
        and 2 * (len(counts) - 1) <= len(rows) - 1
    )
