"""Which rows go on to a model's queues. Every way in applies these rules."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice

from nbstream.core.errors import Failure, InputError
from nbstream.core.labels import LabelGuard, TooManyLabelsError, is_set
from nbstream.core.observer import Observer
from nbstream.core.rows import Row

_ROWS_THAT_DECIDE = 1000


def teaches_nothing(row: Row) -> bool:
    return row.action == "learn" and not (row.text or "").strip()


def have_several_labels(rows: Iterable[Row]) -> bool:
    """Whether these rows, as a model's first, make it a multi-label one."""
    return {is_set(row.label) for row in rows if row.label} == {True}


def first_of(rows: Iterable[Row], *, live: bool = False) -> tuple[list[Row], Iterable[Row]]:
    """The first rows, which decide what kind of model they make, and all of them again."""
    if isinstance(rows, list):
        return rows, rows
    source = iter(rows)
    first = list(islice(source, 1 if live else _ROWS_THAT_DECIDE))
    return first, chain(first, source)


def admitted(
    rows: Iterable[Row], guard: LabelGuard, observer: Observer, *, mixed: bool
) -> Iterator[Row]:
    """Skip rows that have nothing to teach, and refuse labels that the model cannot take.

    Texts without a label pass only in a `mixed` stream. Each label is spelled as the model spells it.
    """
    admit = cache(guard.admit)
    for row in rows:
        if not mixed:
            row.meta = None
        if row.label is None:
            if mixed or row.action != "classify":
                yield row
            else:
                observer.on_outcome("skipped", [row])
        elif teaches_nothing(row):
            observer.on_outcome("skipped", [row])
        else:
            try:
                row.label = admit(row.label)
            except InputError as error:
                failure = Failure(row.position, str(error), row.source)
                # With so many labels, they are probably in another column.
                if isinstance(error, TooManyLabelsError):
                    raise InputError(str(failure)) from None
                observer.on_failure(failure)
            else:
                yield row
