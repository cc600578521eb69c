"""Which rows of a mixed stream go together."""

from collections.abc import Iterator, Sequence

from nbstream.core.rows import QueueName, Row


def split_mixed(rows: Sequence[Row]) -> Iterator[tuple[QueueName, list[Row]]]:
    """Split rows by queue into as few batches as keep each id's order, labelled rows first.

    Only a label for one of these very texts comes after them.
    """
    if {row.action for row in rows} == {"classify"}:
        yield "classify", list(rows)
        return
    early: list[Row] = []
    texts: list[Row] = []
    late: list[Row] = []
    classified: set[str | None] = set()
    answered: set[str | None] = set()

    def close() -> Iterator[tuple[QueueName, list[Row]]]:
        parts: list[tuple[QueueName, list[Row]]] = [
            ("learn", early),
            ("classify", texts),
            ("learn", late),
        ]
        yield from ((queue, part.copy()) for queue, part in parts if part)
        for each in (early, texts, late, classified, answered):
            each.clear()

    for row in rows:
        if row.action == "classify":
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
