"""Unicode's rules from pinned tables, so that every Python version treats a text alike.

`unicodedata2` has no case folding, so `data/case_folding.json` holds that of Unicode 14.
"""

import json
import re
from functools import cache
from importlib.resources import files

import unicodedata2

_MOST_MARKS = 30  # Unicode's stream-safe format allows this many in a row.
_LAST_MARK = 0x1FFFF
# The exact pattern is slow to make.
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
def _pile_of_marks() -> re.Pattern[str]:
    chars = map(chr, range(0x300, _LAST_MARK))
    marks = "".join(char for char in chars if unicodedata2.combining(decomposed(char)[0]))
    return re.compile(f"([{marks}]{{{_MOST_MARKS}}})[{marks}]+")


def without_piles(text: str) -> str:
    """Cut each run of combining marks short, since sorting one takes time quadratic in its length."""
    return _pile_of_marks().sub(r"\1", text) if _MAY_BE_A_PILE.search(text) else text


def fold(text: str) -> str:
    """Apply NFKC and fold case.

    >>> fold("Ｓｔｒａße")
    'strasse'
    """
    composed = unicodedata2.normalize("NFKC", text)
    return str(unicodedata2.normalize("NFKC", composed.translate(_case_folding())))
