"""The one tokeniser that learning, classifying and explaining share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array, kernel, unsigned
from nbstream.core.settings import Settings
from nbstream.text.characters import (
    BLANK,
    CODE_POINT,
    HAN,
    JOINED,
    KIND_SHIFT,
    LATIN,
    LETTER,
    LOOKS_LATIN,
    MARK,
    RARE_HAN,
    UNSPACED,
    decode,
    kind_of,
    tagged_characters,
)
from nbstream.text.chinese import Segmenter
from nbstream.text.disguises import FEWEST_SPACED, is_masked, spaced_letters, unmask
from nbstream.text.hashing import EDGE, WORD, WORD_SEED, mix, to_key, word_key
from nbstream.text.links import COLON, DOT, link_at

MAX_WORD_LENGTH = 100  # a longer word is known by its beginning
_MIXED = LATIN | LOOKS_LATIN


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
def _is_letter(char: int) -> bool:
    return (kind_of(char) >= LETTER) & (kind_of(char) <= MARK)


@kernel
def _other_token(chars: Array, start: int) -> tuple[int, int]:
    """Where a segmented word or a pair of unspaced characters ends, and where the next token starts."""
    end = start + 1
    if chars[end] & JOINED:
        while chars[end] & JOINED:
            end += 1
        return end, end
    end = following = _after_marks(chars, start)
    if kind_of(chars[end]) == UNSPACED:
        end = _after_marks(chars, end)
    return end, following if kind_of(chars[end]) == UNSPACED else end


@kernel
def _split_text(seed: int, at: int, stop: int, count: int, tokens: Tokens) -> tuple[int, bool]:
    """Add one text's tokens to the first `count`. Give the new count, and whether it seems to be in disguise.

    A run of letters is hashed as it is scanned, so a token costs one mispredicted branch.
    """
    chars, starts, ends, keys, _ = tokens
    is_disguised = False
    while at < stop:
        start, char = at, chars[unsigned(at)]
        at += 1
        if char == BLANK:
            continue
        if chars[unsigned(at)] & JOINED or kind_of(char) == UNSPACED:
            end, at = _other_token(chars, start)
            key = EDGE
        else:
            state = mix(seed, char & CODE_POINT)
            goes_on = _is_letter(char)
            seen = char
            while goes_on & _is_letter(chars[unsigned(at)]):
                state = mix(state, chars[unsigned(at)] & CODE_POINT)
                seen |= chars[unsigned(at)]
                at += 1
            end, key = at, to_key(state, WORD)
            after = chars[unsigned(at)]
            beyond = chars[unsigned(min(at + 1, stop - 1))]
            is_joined = (after != BLANK) & (beyond != BLANK) & (seen & LATIN != 0)
            # Most tokens pass all these tests, which are summed so that they cost one branch.
            if (
                is_joined
                | (seen & _MIXED == _MIXED)
                | (end == start + 1) & (beyond & LATIN != 0) & goes_on
            ):
                first, last, link_end = (
                    link_at(chars, start) if after & CODE_POINT in (DOT, COLON) else (0, 0, 0)
                )
                if link_end:
                    start, end, at, key = first, last, link_end, EDGE
                elif not is_disguised:
                    is_disguised = _is_disguised(chars, start, end, stop, seen)
        if key == EDGE or end > start + MAX_WORD_LENGTH:
            end = min(end, start + MAX_WORD_LENGTH)
            key = word_key(seed, chars, start, end)
        token = unsigned(count)
        starts[token], ends[token], keys[token] = start, end, key
        count += 1
        at += chars[unsigned(at)] == BLANK
    return count, is_disguised


@kernel
def _is_disguised(chars: Array, start: int, end: int, stop: int, seen: int) -> bool:
    """`seen` has the flags of all the word's characters."""
    if seen & _MIXED == _MIXED:
        return is_masked(chars, start, end)
    if chars[end] & LOOKS_LATIN:  # It is a sign, as in "sh@me".
        return bool(chars[end + 1] & (LATIN | LOOKS_LATIN) and not link_at(chars, end + 1)[2])
    return end == start + 1 and spaced_letters(chars, start, min(stop, start + 8)) >= FEWEST_SPACED


@kernel
def _split(seed: int, starts: Array, ends: Array, tokens: Tokens) -> None:
    for text in range(len(starts)):
        start, stop, is_unmasked = starts[text], ends[text], False
        while True:
            tokens.bounds[text + 1], is_disguised = _split_text(
                seed, start, stop, tokens.bounds[text], tokens
            )
            if is_unmasked or not is_disguised:
                break
            unmask(tokens.chars, start, stop)
            is_unmasked = True


def _whole_word_keys(seed: int, words: Sequence[str]) -> Array:
    chars, starts, ends = tagged_characters([word.strip() for word in words])
    return np.array([word_key(seed, chars, a, b - 1) for a, b in zip(starts, ends, strict=True)])


class Tokeniser:
    """Splits texts into words, single emoji and punctuation marks.

    >>> Tokeniser(Settings()).words(["Don't 😡 我爱北京"])
    [['don', "'", 't', '😡', '我', '爱', '北京']]
    """

    def __init__(self, settings: Settings, seed: int = WORD_SEED) -> None:
        self.seed = seed
        self._segmenter = Segmenter(settings.user_dict)
        self._stopwords = _whole_word_keys(seed, settings.stopwords)
        self._han_only = settings.han_only

    def __call__(self, texts: Sequence[str]) -> Tokens:
        chars, text_starts, text_ends = tagged_characters(texts)
        self._segmenter.join_words(chars)
        starts, ends = np.empty_like(chars), np.empty_like(chars)
        keys = np.empty(len(chars), np.int64)
        bounds = np.zeros(len(texts) + 1, np.int64)
        _split(self.seed, text_starts, text_ends, Tokens(chars, starts, ends, keys, bounds))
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
