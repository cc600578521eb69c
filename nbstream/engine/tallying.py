"""Count a step's predictions: by label and, for texts that are pushed or have an id, by time and tag."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, compress, repeat

import numpy as np

from nbstream.core.jit import Array
from nbstream.core.notes import MAX_TAGS, Notes
from nbstream.engine.replica import Replica
from nbstream.model.cuts import said
from nbstream.store import trends, wire, writes

MOST_VALUES = 100  # So many of a tag's values are counted apart.
#: This many are kept for minutes and as many for hours, where a cell has one for each label.
_COUNTERS_KEPT = 60_000


def _groups(replica: Replica, notes: Sequence[Notes]) -> Iterator[Sequence[str | None]]:
    """One group for all, and then for each tag, each text's group.

    The commonest values get the free places.
    """
    yield [""]
    tags = [own.tags or {} for own in notes]
    names = Counter(chain.from_iterable(tags))
    known = trends.groups(replica.connection, replica.model.name) if names else set()
    taken = Counter(group.partition("=")[0] for group in known)
    for tag, _ in names.most_common():
        if tag in taken or len(taken) < MAX_TAGS:
            values = list(map(dict.get, tags, repeat(tag)))
            group_of: dict[str | None, str] = {}
            for value, _ in Counter(filter(None, values)).most_common():
                if (group := f"{tag}={value}") not in known:
                    group = group if taken[tag] < MOST_VALUES else f"{tag}={trends.OTHER}"
                    taken[tag] += 1
                group_of[value] = group
            yield list(map(group_of.get, values))


def _summed(periods: Array, owners: Array, columns: Array) -> tuple[Array, Array, Array]:
    """The distinct pairs of a period and an owner, and the sum of the columns that have each."""
    codes = periods * (owners.max() + 1) + owners
    if codes.min() == codes.max():
        return periods[:1], owners[:1], columns.sum(axis=1, keepdims=True)
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    return periods[firsts], owners[firsts], np.array([np.bincount(places, row) for row in columns])


def _cells(replica: Replica, names: list[str], fields: list[str], sums: Array) -> list[writes.Cell]:
    """A column of `sums` holds a cell's texts, and then its predictions and probabilities by label."""
    sizes, predicted, chances = np.split(sums.T, [1, 1 + len(names)], axis=1)
    corrected = replica.fit.correction.texts(replica.classifier.classes, chances, sizes)
    each = zip(
        fields, sizes.tolist(), predicted.astype(int).tolist(), corrected.tolist(), strict=True
    )
    return [
        writes.Cell(
            field, int(size), dict(zip(names, zip(counts, texts, strict=True), strict=True))
        )
        for field, [size], counts, texts in each
    ]


def tallies(
    replica: Replica, reply: wire.Reply, notes: Sequence[Notes], counted: Array
) -> writes.Tallies:
    """`counted` says which texts count toward the trends."""
    matrix, names = reply.probabilities(), reply.classes
    flags = said(matrix, multi_label=reply.multi_label)
    totals = (np.ones(len(flags), np.float32) @ flags).astype(int).tolist()
    found = writes.Tallies(
        {name: count for name, count in zip(names, totals, strict=True) if count}
    )
    counted[list(reply.reasons)] = False
    if not (names and counted.any()):
        return found
    found.kept = _COUNTERS_KEPT // max(3, len(names))
    now = replica.now()
    notes = list(compress(notes, counted)) if notes else []
    columns = np.empty((1 + 2 * len(names), len(matrix)))
    columns[0], columns[1 : 1 + len(names)], columns[1 + len(names) :] = 1, flags.T, matrix.T
    columns = columns if counted.all() else columns[:, counted]
    times = np.array([own.time or now for own in notes] or [now]) // 60
    minutes = np.broadcast_to(times.astype(np.int64), columns.shape[1])
    for groups in _groups(replica, notes):
        numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
        found.groups += filter(None, numbers)
        owners = np.broadcast_to(list(map(numbers.__getitem__, groups)), len(minutes))
        named = list(numbers)
        by_minute = _summed(minutes, owners, columns)
        by_hour = _summed(by_minute[0] // 60 * 60, *by_minute[1:])
        for cells, (periods, owned, sums) in ((found.minutes, by_minute), (found.hours, by_hour)):
            kept = owned != numbers.get(None, -1)
            each = zip(periods[kept].tolist(), owned[kept].tolist(), strict=True)
            fields = [trends.field(named[owner] or "", 60 * minute) for minute, owner in each]
            cells.extend(_cells(replica, names, fields, sums[:, kept]))
    return found
