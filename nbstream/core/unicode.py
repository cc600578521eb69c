"""Unicode's rules from pinned tables, so that every Python version treats a text alike.

`unicodedata2` has no case folding, so `data/case_folding.json` holds that of Unicode 14.
"""

import json
import re
from functools import cache
from importlib.resources import files

import numpy as np
import unicodedata2
from numpy.typing import NDArray

_MOST_MARKS = 30  # Unicode's stream-safe format allows this many in a row.
_LAST_MARK = 0x1FFFF
# This spares most texts the table of marks, which is slow to make.
_MAY_BE_A_PILE = re.compile(f"[^\0-\u02ff]{{{_MOST_MARKS + 1}}}")


def category(char: str) -> str:
    return str(unicodedata2.category(char))


def decomposed(char: str) -> str:
    return str(unicodedata2.normalize("NFKD", char))


@cache
def _case_folding() -> dict[int, str]:
    return str.maketrans(
        json.loads(files("nbstream").joinpath("data/case_folding.json").read_bytes())
    )


@cache
def _is_mark() -> NDArray[np.bool_]:
    """By code point. The last entry stands for all later ones, which are no marks."""
    chars = map(chr, range(_LAST_MARK + 2))
    return np.array([unicodedata2.combining(decomposed(char)[0]) > 0 for char in chars])


def without_piles(text: str) -> str:
    """Cut each run of combining marks short, since sorting one takes time quadratic in its length.

    >>> len(without_piles("a" + "\\u0301" * 40 + "b\\u0301"))
    33
    """
    if not _MAY_BE_A_PILE.search(text):
        return text
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    is_mark = _is_mark().take(codes, mode="clip")
    if np.count_nonzero(is_mark) <= _MOST_MARKS:
        return text
    places = np.arange(len(codes))
    marks_so_far = places - np.maximum.accumulate(np.where(is_mark, -1, places))
    return codes[marks_so_far <= _MOST_MARKS].tobytes().decode("utf-32-le", "surrogatepass")


def fold(text: str) -> str:
    """Apply NFKC and fold case.

    >>> fold("Ｓｔｒａße")
    'strasse'
    """
    composed = unicodedata2.normalize("NFKC", text)
    folded = composed.translate(_case_folding())
    return str(folded if folded == composed else unicodedata2.normalize("NFKC", folded))
