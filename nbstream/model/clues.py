"""Tags as evidence beside the text.

A clue is counted under each label like a word, by a name that no word or pair can have. A number also
counts by its rough size, so that an account of 412 days is like one of 430.
"""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from nbstream.core.jit import Array

Tags = Mapping[str, str] | None

SMOOTHINGS = (2.0, 30.0)
_FORMS = 2  # A value counts as it is, and by its size.
#: This many signals are weighed for each clue.
SIGNALS_PER_CLUE = _FORMS * len(SMOOTHINGS)
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_ABSENT = "  "


def _forms(clue: str, value: str | None) -> tuple[str, str]:
    if value is None:
        return _ABSENT, _ABSENT
    if not _NUMBER.fullmatch(value):
        return f"  {clue}={value}", _ABSENT
    number = float(value)
    return (
        f"  {clue}={value}",
        f"  {clue}~{'-' * (number < 0)}{math.frexp(number)[1] if number else 'zero'}",
    )


def names_of(clues: Sequence[str], tags: Tags) -> list[str]:
    """The features that a text's tags add to the counts."""
    return [
        name for clue in clues for name in _forms(clue, (tags or {}).get(clue)) if name != _ABSENT
    ]


def distinct_names(clues: Sequence[str], tags: Sequence[Tags]) -> tuple[list[str], Array]:
    """Some texts' features, and each one's place among those, as texts x (clue, form)."""
    places: dict[str, int] = {_ABSENT: 0}
    names = (name for own in tags for clue in clues for name in _forms(clue, (own or {}).get(clue)))
    found = [places.setdefault(name, len(places)) for name in names]
    return list(places), np.array(found, np.int64).reshape(len(tags), _FORMS * len(clues))


def lifts(counts: Array, totals: Array, priors: Array) -> Array:
    """log(p / prior) for each smoothing, where p is the smoothed share of a clue's `totals` texts.

    `counts` is texts x features x labels, and the result is texts x labels x signals.
    """
    each = [np.log((counts + m * priors) / ((totals + m) * priors)) for m in SMOOTHINGS]
    return np.stack(each, axis=2).reshape(len(counts), -1, counts.shape[2]).transpose(0, 2, 1)
