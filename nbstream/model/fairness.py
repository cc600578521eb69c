"""Tell labels that are a fair sample of the stream from those that were grouped or chosen."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_GROUPED_CHANCE = 1e-4
_FEWEST_NEIGHBOURS, _USUAL_NEIGHBOURS, _MOST_NEIGHBOURS = 10, 50, 500
_Z_DIFFERENT = 2.6
_FEWEST_TO_JUDGE = 20
_CONFIDENCE_BANDS = (0.7, 0.9, 0.98)


def grouped(labels: Sequence[Hashable]) -> NDArray[np.bool_]:
    """Which texts are in a run of one label that is far too long for the labels on either side of it.

    Such a run is a file of one label, or a list sorted by label, and no change in the world.

    >>> mixed = ["spam", "ham"] * 20
    >>> grouped(mixed + ["spam"] * 30).tolist() == [False] * 40 + [True] * 30
    True
    """
    numbers: dict[Hashable, int] = {}
    codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)
    bounds = np.flatnonzero(np.diff(codes, prepend=-1, append=-1))
    found = np.zeros(len(codes), np.bool_)
    for run in np.flatnonzero(np.diff(bounds) > 2).tolist():
        start, stop = bounds.item(run), bounds.item(run + 1)
        reach = min(max(stop - start, _USUAL_NEIGHBOURS), _MOST_NEIGHBOURS)
        chances = [
            _chance_of_run(stop - start, int(np.count_nonzero(side == codes[start])), len(side))
            for side in (codes[max(0, start - reach) : start], codes[stop : stop + reach])
            if len(side) >= _FEWEST_NEIGHBOURS
        ]
        found[start:stop] = max(chances, default=0) < _GROUPED_CHANCE
    return found


def _chance_of_run(length: int, same: int, neighbours: int) -> float:
    """The chance of `length` in a row, by Laplace's rule, of a label that `same` neighbours have."""
    above = math.lgamma(same + 1 + length) - math.lgamma(same + 1)
    return math.exp(above - math.lgamma(neighbours + 2 + length) + math.lgamma(neighbours + 2))


class Profile(NamedTuple):
    """What a model said of some texts: how many got each label, and each band of confidence."""

    labels: Mapping[str, float]
    bands: Sequence[float]

    @classmethod
    def of(cls, labels: Iterable[str], confidences: Sequence[float] | NDArray[np.floating]) -> Self:
        bands = np.searchsorted(_CONFIDENCE_BANDS, confidences)
        return cls(Counter(labels), np.bincount(bands, None, len(_CONFIDENCE_BANDS) + 1).tolist())

    @classmethod
    def total(cls, parts: Iterable[tuple["Profile", float]]) -> Self:
        """The sum of some profiles, each times its factor."""
        labels: dict[str, float] = {}
        bands = np.zeros(len(_CONFIDENCE_BANDS) + 1)
        for part, factor in parts:
            bands += np.multiply(part.bands, factor)
            for label, count in part.labels.items():
                labels[label] = labels.get(label, 0) + count * factor
        return cls(labels, bands.tolist())

    @property
    def size(self) -> float:
        return sum(self.bands)


def looks_random(labelled: Profile, others: Profile) -> bool:
    """Whether getting a label seems to have had nothing to do with what the model said of a text.

    Whoever labels only flagged posts, removals or mistakes is found out, since each of those goes
    with the predicted label or with the confidence.
    """
    if labelled.size < _FEWEST_TO_JUDGE or not others.size:
        return False
    names = labelled.labels.keys() | others.labels.keys()
    by_label = [[side.labels.get(name, 0) for name in names] for side in (labelled, others)]
    return not (
        _rows_differ(np.array(by_label)) or _rows_differ(np.array([labelled.bands, others.bands]))
    )


def _rows_differ(table: NDArray[np.floating]) -> bool:
    """Pearson's test, with Wilson and Hilferty's approximation to its critical value."""
    table = table[:, table.sum(axis=0) > 0]
    if not (freedom := table.shape[1] - 1):
        return False
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    spread = 2 / (9 * freedom)
    critical = freedom * (1 - spread + _Z_DIFFERENT * math.sqrt(spread)) ** 3
    return bool(((table - expected) ** 2 / expected).sum() > critical)
