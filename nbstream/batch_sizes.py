"""How many rows make a batch, and which rows of a mixed stream go together."""

from collections.abc import Iterator, Sequence

from nbstream.rows import Row
from nbstream.store.keys import Lane

LEARN_ROWS = 9000  # this many tweets are one commit
CLASSIFY_ROWS = 8000
EXPLAIN_ROWS = 250
BATCH_CHARACTERS = 1_000_000


def split_mixed(rows: Sequence[Row]) -> Iterator[tuple[Lane, list[Row]]]:
    """Split rows by lane into as few batches as keep each id's order, labelled rows first.

    Only a label for one of these very texts comes after them.
    """
    early: list[Row] = []
    texts: list[Row] = []
    late: list[Row] = []
    classified: set[str | None] = set()
    answered: set[str | None] = set()

    def close() -> Iterator[tuple[Lane, list[Row]]]:
        parts: list[tuple[Lane, list[Row]]] = [
            ("learn", early),
            ("classify", texts),
            ("learn", late),
        ]
        yield from ((lane, part.copy()) for lane, part in parts if part)
        for each in (early, texts, late, classified, answered):
            each.clear()

    for row in rows:
        if row.text is not None and row.label is None:
            if row.id and row.id in answered:
                yield from close()
            texts.append(row)
            classified.add(row.id)
        elif row.id and row.id in classified:
            late.append(row)
            answered.add(row.id)
        else:
            early.append(row)
    yield from close()
