"""The one tokeniser that learning, classifying and explaining share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbstream.jit import Array, kernel
from nbstream.schema import Settings
from nbstream.text.characters import (
    HAN,
    JOINED,
    KIND_SHIFT,
    LETTER,
    MARK,
    RARE_HAN,
    SPACE,
    UNSPACED,
    decode,
    kind_of,
    tagged_characters,
)
from nbstream.text.chinese import Segmenter
from nbstream.text.hashing import word_key

MAX_WORD_LENGTH = 100  # a longer word is known by its beginning


class Tokens(NamedTuple):
    """Token `t` is `chars[starts[t]:ends[t]]`; text `i` has tokens `bounds[i]:bounds[i + 1]`."""

    chars: Array
    starts: Array
    ends: Array
    keys: Array
    bounds: Array


@kernel
def _after_marks(chars: Array, at: int) -> int:
    """The end of the character at `at` with its combining marks."""
    at += 1
    while kind_of(chars[at]) == MARK:
        at += 1
    return at


@kernel
def _split(text_bounds: Array, tokens: Tokens) -> None:
    chars, starts, ends, keys, bounds = tokens
    count = 0
    for text in range(len(text_bounds) - 1):
        at, stop = text_bounds[text], text_bounds[text + 1]
        while at < stop:
            kind = kind_of(chars[at])
            if kind == SPACE:
                at += 1
                continue
            start, end = at, at + 1
            if chars[end] & JOINED:
                while chars[end] & JOINED:
                    end += 1
                at = end
            elif LETTER <= kind <= MARK:
                while LETTER <= kind_of(chars[np.uint64(end)]) <= MARK:
                    end += 1
                at = end
            elif kind == UNSPACED:
                at = end = _after_marks(chars, start)
                if kind_of(chars[end]) == UNSPACED:
                    end = _after_marks(chars, end)
                    if kind_of(chars[end]) != UNSPACED:
                        at = end
            else:
                at = end
            end = min(end, start + MAX_WORD_LENGTH)
            starts[count], ends[count], keys[count] = start, end, word_key(chars, start, end)
            count += 1
        bounds[text + 1] = count


def _whole_word_keys(words: Sequence[str]) -> Array:
    chars, bounds = tagged_characters([word.strip() for word in words])
    return np.array([word_key(chars, bounds[i], bounds[i + 1] - 1) for i in range(len(words))])


class Tokeniser:
    """Splits texts into words, single emoji and punctuation marks.

    >>> Tokeniser(Settings()).words(["Don't 😡 我爱北京"])
    [['don', "'", 't', '😡', '我', '爱', '北京']]
    """

    def __init__(self, settings: Settings) -> None:
        self._segmenter = Segmenter(settings.user_dict)
        self._stopwords = _whole_word_keys(settings.stopwords)
        self._han_only = settings.han_only

    def __call__(self, texts: Sequence[str]) -> Tokens:
        chars, text_bounds = tagged_characters(texts)
        self._segmenter.join_words(chars)
        starts, ends = np.empty_like(chars), np.empty_like(chars)
        keys, bounds = np.empty(len(chars), np.int64), np.zeros_like(text_bounds)
        _split(text_bounds, Tokens(chars, starts, ends, keys, bounds))
        count = bounds[-1]
        tokens = Tokens(chars, starts[:count], ends[:count], keys[:count], bounds)
        return self._filter(tokens) if self._han_only or len(self._stopwords) else tokens

    def _filter(self, tokens: Tokens) -> Tokens:
        chars, starts, ends, keys, bounds = tokens
        keep = ~np.isin(keys, self._stopwords)
        if self._han_only:
            for edge in (starts, ends - 1):
                keep &= np.isin(chars[edge] >> KIND_SHIFT, (HAN, RARE_HAN))
        kept_before = np.concatenate([[0], np.cumsum(keep)])
        return Tokens(chars, starts[keep], ends[keep], keys[keep], kept_before[bounds])

    def words(self, texts: Sequence[str]) -> list[list[str]]:
        """The tokens of each text, as strings."""
        chars, starts, ends, _, bounds = self(texts)
        spelled = decode(chars)
        words = [spelled[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        return [words[bounds[i] : bounds[i + 1]] for i in range(len(texts))]
