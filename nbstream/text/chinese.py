"""Chinese word segmentation, with jieba's algorithm and dictionary as `rjieba` ships them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from nbstream.core.jit import Array, kernel
from nbstream.text.characters import (
    BLANK,
    HAN,
    JOINED,
    KIND_SHIFT,
    LETTER,
    RARE_HAN,
    UNSPACED,
    decode,
    kind_of,
    normalise,
)

_BLOCK = 256
_ALL_HAN = re.compile("[\u4e00-\u9fd5]+")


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


def _is_letter(char: int) -> bool:
    return char >> KIND_SHIFT in (LETTER, UNSPACED, RARE_HAN)


def _splits_a_word(chars: Array, at: int) -> bool:
    return at > 0 and _is_letter(chars.item(at - 1)) and _is_letter(chars.item(at))


@lru_cache(maxsize=4)
def _jieba_with(entries: tuple[tuple[str, int | None], ...]) -> Any:
    """Each holds the whole dictionary, so models with the same entries share one."""
    import rjieba  # This loads the dictionary, which a model without Chinese never needs.

    if not entries:
        return rjieba
    own = rjieba.Jieba()
    for word, frequency in entries:
        own.add_word(word, frequency, None)
    return own


class Segmenter:
    """Marks which characters belong to one word."""

    def __init__(self, user_dict: Sequence[tuple[str, int | None]]) -> None:
        entries = [(normalise(word).strip(), frequency) for word, frequency in user_dict]
        self._han_entries = tuple(entry for entry in entries if _ALL_HAN.fullmatch(entry[0]))
        # jieba is given Han runs only, so entries such as "t恤" or "c++" are matched here.
        mixed = {word for word, _ in entries if len(word.split()) == 1}
        mixed -= {word for word, _ in self._han_entries}
        longest_first = sorted(mixed, key=lambda word: (-len(word), word))
        self._mixed = re.compile("|".join(map(re.escape, longest_first)))

    def _join_mixed(self, chars: Array) -> None:
        """Join the longest entry at each place, unless it is a piece of a longer Latin word."""
        text, at = decode(chars), 0
        while match := self._mixed.search(text, at):
            start, at = match.start(), match.start() + 1
            while match and _splits_a_word(chars, match.end()):
                match = self._mixed.match(text, start, match.end() - 1)
            if match and not _splits_a_word(chars, start):
                at = match.end()
                chars[start + 1 : at] |= JOINED

    def join_words(self, chars: Array) -> None:
        """Set JOINED on each character that continues a word."""
        if self._mixed.pattern:
            self._join_mixed(chars)
        runs, places = np.empty_like(chars), np.empty_like(chars)
        if size := _gather_runs(chars, runs, places):
            words = _jieba_with(self._han_entries).cut(decode(runs[:size]))
            _join_words(chars, places, np.fromiter(map(len, words), np.int64, len(words)))
