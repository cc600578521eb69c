"""Count a step's predictions: by label and, for texts that are pushed or have an id, by time and tag."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from nbstream.core.jit import Array
from nbstream.core.notes import MAX_TAGS, Notes
from nbstream.engine.replica import Replica
from nbstream.model.cuts import said
from nbstream.store import trends, wire

MOST_VALUES = 100  # So many of a tag's values are counted apart.
_COUNTERS_KEPT = (
    60_000  # This many for minutes and as many for hours, where a cell has one for each label.
)


def _groups(replica: Replica, notes: Sequence[Notes]) -> Iterator[list[str | None]]:
    """One group for all, and then for each tag, each text's group.

    The commonest values get the free places.
    """
    yield [""]
    seen = Counter(item for own in notes for item in (own.tags or {}).items())
    known = trends.groups(replica.connection, replica.model.name) if seen else set()
    taken, group_of = Counter(group.partition("=")[0] for group in known), {}
    for (tag, value), _ in seen.most_common():
        if tag in taken or len(taken) < MAX_TAGS:
            if (group := f"{tag}={value}") not in known:
                group = group if taken[tag] < MOST_VALUES else f"{tag}={trends.OTHER}"
                taken[tag] += 1
            group_of[tag, value] = group
    for tag in {tag for tag, _ in group_of}:
        yield [group_of.get((tag, (own.tags or {}).get(tag, ""))) for own in notes]


def tallies(
    replica: Replica, reply: wire.Reply, notes: Sequence[Notes], counted: Array
) -> wire.Tallies:
    """`counted` says which texts count toward the trends."""
    matrix, names = reply.probabilities(), reply.classes
    flags = said(matrix, multi_label=reply.multi_label)
    totals = np.ones(len(flags), np.float32) @ flags
    found = wire.Tallies(
        {name: int(count) for name, count in zip(names, totals.tolist(), strict=True) if count}
    )
    counted[list(reply.reasons)] = False
    if not (names and counted.any()):
        return found
    found.kept, rows, now = (
        _COUNTERS_KEPT // max(3, len(names)),
        np.flatnonzero(counted),
        replica.now(),
    )
    own_notes = [notes[row] for row in rows.tolist()] if notes else []
    times = np.array([own.time or now for own in own_notes]) if notes else np.full(len(rows), now)
    columns = np.hstack([np.ones((len(rows), 1)), flags[rows], matrix[rows]])
    for groups in _groups(replica, own_notes):
        numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
        found.groups += filter(None, numbers)
        owners, named = np.array([numbers[group] for group in groups]), list(numbers)
        for seconds, cells in ((60, found.minutes), (3600, found.hours)):
            codes = (times // seconds).astype(np.int64) * len(named) + owners
            order = np.argsort(codes, kind="stable")
            firsts = np.flatnonzero(np.diff(codes[order], prepend=codes[order[0]] - 1))
            sizes, predicted, sums = np.split(
                np.add.reduceat(columns[order], firsts), [1, 1 + len(names)], axis=1
            )
            corrected = replica.fit.correction.texts(replica.classifier.classes, sums, sizes)
            for code, [size], counts, texts in zip(
                codes[order[firsts]].tolist(),
                sizes.tolist(),
                predicted.astype(int).tolist(),
                corrected.tolist(),
                strict=True,
            ):
                period, owner = divmod(code, len(named))
                if (group := named[owner]) is not None:
                    labels = dict(zip(names, zip(counts, texts, strict=True), strict=True))
                    cells.append(
                        wire.Cell(trends.field(group, period * seconds), int(size), labels)
                    )
    return found
