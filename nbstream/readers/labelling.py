"""A file's labels as they are meant: given apart from it, missing, written as a list, or as scores."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from nbstream.core.errors import Failure, InputError
from nbstream.core.labels import Labels, clean_label, is_set
from nbstream.core.notes import NO_NOTES, Notes
from nbstream.core.rows import Row
from nbstream.core.scalars import short_string
from nbstream.readers.decoding import Source, Text
from nbstream.readers.options import Options

Rows = Iterable[Row | Failure]

# `NA` and `None` can be real labels, so they are not among these.
_MISSING = {"n/a", "<na>", "#na", "\\n"}
_YES = {"true", "yes", "y", "x"}
_NO = {"false", "no", "n", "", "nan"}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def as_number(label: str) -> float | None:
    return float(label.replace(",", ".")) if _NUMBER.fullmatch(label) else None


def _listed(label: str) -> object:
    """A list as Python or Label Studio writes it in a cell, or else the label itself."""
    if label[:1] + label[-1:] in ("[]", "{}"):
        with suppress(ValueError, SyntaxError, TypeError, KeyError):
            value = ast.literal_eval(
                re.sub(r"(?<=['\d]) (?=['\d])", ", ", label) if "," not in label else label
            )
            return value["choices"] if isinstance(value, dict) else value
    return label


def ticked(cells: Mapping[str, Any], threshold: float | None) -> Labels:
    """The labels whose columns say yes: a word for it, or a number that is not 0 or reaches `threshold`."""
    found = Labels()
    for name, cell in cells.items():
        word = str("" if cell is None else cell).strip().lower()
        if (number := as_number(word)) is None and word not in _YES | _NO:
            raise InputError(
                f"{name!r} should say yes or no, or hold a number, and not {word[:40]!r}"
            )
        if word in _YES if number is None else number if threshold is None else number >= threshold:
            found.append(name)
    return found


def _meant(label: str, options: Options) -> str | None:
    if is_set(label):
        return label
    if options.label_separator:
        listed = _listed(label)
        return clean_label(
            Labels(listed if isinstance(listed, list) else label.split(options.label_separator))
        )
    threshold = options.label_threshold
    if label.lower() in _MISSING:
        return None
    if threshold is None:
        return clean_label(_listed(label))
    if (score := as_number(label)) is None:
        raise InputError(f"--label-threshold needs numbers, and {label!r} is none")
    return str(int(score >= threshold))


def _set_label(row: Row, label: str | None) -> None:
    if row.action != "forget":
        row.action = ("learn" if label else "classify") if row.text is not None else row.action
        row.label = label


def as_meant(rows: Rows, options: Options) -> Iterator[Row | Failure]:
    meant = cache(lambda label: _meant(label, options))
    for row in rows:
        if (
            options.label_separator
            and options.labels == "required"
            and type(row) is Row
            and not row.label
        ):
            _set_label(row, _meant("", options))  # An empty cell says that no label applies.
        elif type(row) is Row and row.label:
            try:
                if (label := meant(row.label)) != row.label:
                    if label is None and row.text is None:
                        raise InputError("the row has neither a text nor a label")
                    _set_label(row, label)
            except InputError as error:
                raise InputError(str(Failure(row.position, str(error), row.source))) from None
        yield row


def with_label(rows: Rows, label: str) -> Iterator[Row | Failure]:
    cleaned = clean_label(label)
    for row in rows:
        if isinstance(row, Row):
            _set_label(row, cleaned)
        yield row


def given_by(rows: Rows, name: str) -> Iterator[Row | Failure]:
    """`name` gave each label that does not say who did."""
    shared = Notes(short_string(name, "`by`"))
    for row in rows:
        if type(row) is Row and row.label and not row.notes.by:
            row.notes = shared if row.notes is NO_NOTES else replace(row.notes, by=shared.by)
        yield row


def with_labels_from(rows: Rows, name: str, path: str) -> Iterator[Row | Failure]:
    """The nth line of `path` labels the nth row. Blank lines at the end of either do not count."""
    with Path(path).open("rb") as file:
        labels = (line.strip() for line in Text(Source(path, file), None).lines())
        for number, (row, label) in enumerate(zip_longest(rows, labels), 1):
            is_blank = row is None or (isinstance(row, Row) and not (row.text or "").strip())
            if label is None or row is None:
                if label or not is_blank:
                    more, fewer = (path, name) if label else (name, path)
                    raise InputError(
                        f"{fewer} ends after {number - 1:,} rows and {more} goes on; "
                        "give one label for each text, and no header"
                    )
            elif label or not is_blank:
                if isinstance(row, Row):
                    _set_label(row, clean_label(label))
                yield row
