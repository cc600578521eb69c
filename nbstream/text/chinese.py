"""Chinese word segmentation, with jieba's algorithm and dictionary as `rjieba` ships them."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nbstream.jit import Array, kernel
from nbstream.text.characters import BLANK, HAN, JOINED, decode, kind_of, normalise

_BLOCK = 256
_ALL_HAN = re.compile("[\u4e00-\u9fd5]+")
_ALPHANUMERIC = "[^\\W_\u4e00-\u9fd5]"


@kernel
def _is_free_han(chars: Array, at: int) -> bool:
    return kind_of(chars[at]) == HAN and not (chars[at] | chars[at + 1]) & JOINED


@kernel
def _gather_runs(chars: Array, runs: Array, places: Array) -> int:
    """Copy each run of Han characters, and a blank after it, noting where each came from."""
    size, inside = 0, False
    for first in range(0, len(chars), _BLOCK):
        block, found = chars[first : first + _BLOCK], 0
        for index in range(len(block)):  # most text has none, which this loop sees many at a time
            found |= kind_of(block[index]) == HAN
        for at in range(first, first + len(block) if found or inside else first):
            han = _is_free_han(chars, at)
            if han or inside:
                runs[size] = chars[at] if han else BLANK
                places[size] = at
                size += 1
            inside = han
    return size


@kernel
def _join_words(chars: Array, places: Array, lengths: Array) -> None:
    at = 0
    for length in lengths:
        for inner in range(at + 1, at + length):
            chars[places[inner]] |= JOINED
        at += length


def _whole_word(word: str) -> str:
    """A pattern for `word` where it is not a piece of a longer Latin word."""
    before = f"(?<!{_ALPHANUMERIC})" if re.match(_ALPHANUMERIC, word[0]) else ""
    after = f"(?!{_ALPHANUMERIC})" if re.match(_ALPHANUMERIC, word[-1]) else ""
    return before + re.escape(word) + after


class Segmenter:
    """Marks which characters belong to one word."""

    def __init__(self, user_dict: Sequence[tuple[str, int | None]]) -> None:
        entries = [(normalise(word).strip(), frequency) for word, frequency in user_dict]
        self._han_entries = [entry for entry in entries if _ALL_HAN.fullmatch(entry[0])]
        # jieba is given Han runs only, so entries such as "t恤" or "c++" are matched here.
        mixed = {word for word, _ in entries if len(word.split()) == 1}
        mixed -= {word for word, _ in self._han_entries}
        patterns = map(_whole_word, sorted(mixed, key=lambda word: (-len(word), word)))
        self._mixed = re.compile("|".join(patterns)) if mixed else None

    @cached_property
    def _jieba(self) -> Any:
        import rjieba  # loads the dictionary, which a model without Chinese never needs

        if not self._han_entries:
            return rjieba
        own = rjieba.Jieba()
        for word, frequency in self._han_entries:
            own.add_word(word, frequency, None)
        return own

    def join_words(self, chars: Array) -> None:
        """Set JOINED on each character that continues a word."""
        if self._mixed:
            for match in self._mixed.finditer(decode(chars)):
                chars[match.start() + 1 : match.end()] |= JOINED
        runs, places = np.empty_like(chars), np.empty_like(chars)
        if size := _gather_runs(chars, runs, places):
            words = self._jieba.cut(decode(runs[:size]))
            _join_words(chars, places, np.fromiter(map(len, words), np.int64, len(words)))
