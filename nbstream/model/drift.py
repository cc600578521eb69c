"""Find the stretches in which a share of right answers was down."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Hits = NDArray[np.bool_]
Numbers = NDArray[np.floating]

_SPANS = (15, 25, 50, 100, 300, 1000, 3000, 10_000)
_FEWEST_BEFORE = 30
_WINDOWS_BEFORE = 5
_STRIDE = 5
# The test is repeated all along the history, so it must be strict. This is a z of 4.5, squared.
_SURE_OF_FALL = 20.0
_SURE_OF_RECOVERY = 7.0  # This is a log likelihood ratio.


class Stretch(NamedTuple):
    """A fall from the share `before`, which began at `start` and was certain at `noticed`.

    `cleared` is where the recovery was certain, or None if the share is still down.
    """

    start: int
    noticed: int
    cleared: int | None
    before: float


def _log_likelihood(right: Numbers, n: Numbers) -> Numbers:
    wrong = n - right
    return np.asarray(
        right * np.log(np.maximum(right, 1) / n) + wrong * np.log(np.maximum(wrong, 1) / n)
    )


def _first_fall(
    hits: Hits, window: int, least: float, sure: float
) -> tuple[int, int, float, float] | None:
    """The first fall: its start, where it was certain, and the shares before it and in it."""
    totals = np.concatenate([[0], np.cumsum(hits)]).astype(np.float64)
    found = []
    for span in (span for span in _SPANS if span <= max(window, _SPANS[0])):
        ends = np.append(np.arange(span + _FEWEST_BEFORE, len(hits), _STRIDE), len(hits))
        starts = ends[ends >= span + _FEWEST_BEFORE] - span
        n = np.minimum(starts, max(_WINDOWS_BEFORE * window, _FEWEST_BEFORE))
        earlier = totals[starts] - totals[starts - n]
        later = totals[starts + span] - totals[starts]
        down = earlier / n - later / span >= least
        starts, sizes, earlier, later = starts[down], n[down] * 1.0, earlier[down], later[down]
        apart = _log_likelihood(earlier, sizes) + _log_likelihood(later, np.array(span * 1.0))
        certain = 2 * (apart - _log_likelihood(earlier + later, sizes + span)) > sure
        for at in np.flatnonzero(certain)[:1].tolist():
            start = starts.item(at)
            found.append((start, start + span, earlier[at] / sizes[at], later[at] / span))
    return min(found, key=lambda fall: fall[1], default=None)


def _recovery(hits: Hits, before: float, low: float) -> int | None:
    """How many outcomes show that the share is nearer `before` than halfway down to `low`."""
    up, down = min(before, 1 - (before - low) / 8), (before + low) / 2
    walk = np.cumsum(np.where(hits, math.log(up / down), math.log((1 - up) / (1 - down))))
    certain = np.flatnonzero(walk - np.minimum.accumulate(np.minimum(walk, 0)) > _SURE_OF_RECOVERY)
    return certain.item(0) + 1 if len(certain) else None


def falls(hits: Hits, window: int, least: float, watched: int = 1) -> Iterator[Stretch]:
    """The falls of at least `least`, in order. The more shares are `watched`, the stricter the test.

    A fall is measured against up to five windows before it, without the falls that they hold. That
    level then stays fixed, so the fall lasts until the share is back, and ends only once.

    >>> hits = np.tile([True] * 9 + [False], 300)
    >>> hits[1000:2000] &= np.tile([True, False], 500)
    >>> [(fall.noticed // 100, fall.cleared // 100) for fall in falls(hits, 1000, 0.03)]
    [(10, 20)]
    """
    places = np.arange(len(hits))
    sure = _SURE_OF_FALL + 2 * math.log(watched)
    while fall := _first_fall(hits[places], window, least, sure):
        start, end, before, low = fall
        taken = _recovery(hits[places[end:]], before, low)
        cleared = None if taken is None else places.item(end + taken - 1)
        yield Stretch(places.item(start), places.item(end - 1), cleared, float(before))
        if taken is None:
            return
        places = np.delete(places, slice(start, end + taken))
