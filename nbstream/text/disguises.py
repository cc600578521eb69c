"""See through s p a c e d and d.o.t.t.e.d letters, l33t, and letters that only look Latin.

The tokeniser notices the signs, which few texts have, and `unmask` then rewrites that text in place.
"""

import numpy as np

from nbstream.core.jit import Array, kernel
from nbstream.text.characters import (
    BLANK,
    CODE_POINT,
    KIND_SHIFT,
    LATIN,
    LETTER,
    LOOKS_LATIN,
    PUNCTUATION,
    STANDS_FOR,
    kind_of,
)
from nbstream.text.links import COLON, DOT, link_at

_AS_LATIN = np.zeros(max(map(ord, STANDS_FOR)) + 1, np.int32)
_AS_LATIN[list(map(ord, STANDS_FOR))] = [
    ord(letter) | LETTER << KIND_SHIFT | LATIN for letter in STANDS_FOR.values()
]
_AT, _UNDERSCORE, _APOSTROPHE, _CURLY_APOSTROPHE = map(ord, "@_'’")
FEWEST_SPACED = 3
_THOROUGHLY_MASKED = 2  # Beside this many masked words, "hat3" and "455" are too.


@kernel
def _is_letter(char: int) -> bool:
    return kind_of(char) == LETTER


@kernel
def is_lone(chars: Array, at: int) -> bool:
    """Whether a Latin letter, or something like one, stands here by itself."""
    if not (chars[at] & (LATIN | LOOKS_LATIN) and _is_letter(chars[at])) or _is_letter(
        chars[at + 1]
    ):
        return False
    if at < 2:
        return at == 0 or not _is_letter(chars[0])
    is_ending = chars[at - 1] & CODE_POINT in (_APOSTROPHE, _CURLY_APOSTROPHE) and _is_letter(
        chars[at - 2]
    )
    return not (_is_letter(chars[at - 1]) or is_ending)


@kernel
def spaced_letters(chars: Array, start: int, stop: int) -> int:
    """How many lone letters follow each other from `start`, with the same separator between them."""
    count, latin = 0, 0
    while start + 2 * count < stop and is_lone(chars, start + 2 * count):
        latin += chars[start + 2 * count] & LATIN != 0
        count += 1
        separator = chars[start + 2 * count - 1]
        if separator != chars[start + 1] or not (
            separator == BLANK or kind_of(separator) == PUNCTUATION
        ):
            break
    return count if 2 * latin >= count else 0


@kernel
def is_masked(chars: Array, start: int, end: int) -> bool:
    """Whether a word has a stand-in between Latin letters, or a foreign look-alike beside one.

    "mp3" has not.
    """
    # A user's name can be anything.
    if start and chars[start - 1] & CODE_POINT in (
        _AT,
        _UNDERSCORE,
    ):
        return False
    has_letter, follows_letter, is_inside, is_foreign = False, False, False, False
    for at in range(start, end):
        if chars[at] & LATIN:
            has_letter, is_inside = True, is_inside or follows_letter
        elif chars[at] & LOOKS_LATIN:
            follows_letter = has_letter
            is_foreign = is_foreign or chars[at] & CODE_POINT > 127
        else:
            return False
    return is_inside or (is_foreign and has_letter)


@kernel
def _join_spaced(chars: Array, start: int, stop: int) -> None:
    at = start
    while at < stop:
        count = spaced_letters(chars, at, stop)
        # Beside longer runs, two letters are a word too, unless only a space is between them.
        is_pair = count == 2 and (
            chars[at + 1] != BLANK
            or (chars[at + 3] == BLANK and at + 4 < stop and chars[at + 4] == BLANK)
        )
        if count >= FEWEST_SPACED or is_pair:
            for letter in range(count):
                chars[at + letter] = chars[at + 2 * letter]
            chars[at + count : at + 2 * count - 1] = BLANK
            at += 2 * count - 2
        at += 1


@kernel
def _word_end(chars: Array, at: int) -> tuple[int, bool]:
    """Where a run of letters and stand-ins ends, and whether all of it could be Latin letters."""
    has_letter, has_other = False, False
    while _is_letter(chars[at]) or chars[at] & LOOKS_LATIN:
        has_letter |= _is_letter(chars[at])
        has_other |= chars[at] & (LATIN | LOOKS_LATIN) == 0
        at += 1
    return at, has_letter and not has_other


@kernel
def _replace_stand_ins(chars: Array, start: int, stop: int, in_every_word: bool) -> int:
    """In the words that are masked, or in every word. Give their number."""
    at, replaced = start, 0
    while at < stop:
        end, could_be_latin = _word_end(chars, at)
        if end > at and chars[end] & CODE_POINT in (DOT, COLON):
            _, _, link_end = link_at(chars, at)
            if link_end:
                at = link_end
                continue
        if (
            could_be_latin
            and chars[at] & CODE_POINT != _AT
            and (in_every_word or is_masked(chars, at, end))
        ):
            replaced += 1
            for inside in range(at, end):
                if chars[inside] & LOOKS_LATIN:
                    chars[inside] = _AS_LATIN[chars[inside] & CODE_POINT]
        at = max(end, at + 1)
    return replaced


@kernel
def unmask(chars: Array, start: int, stop: int) -> None:
    """Rewrite one text. A word that gets shorter is followed by blanks."""
    _join_spaced(chars, start, stop)
    if _replace_stand_ins(chars, start, stop, False) >= _THOROUGHLY_MASKED:
        _replace_stand_ins(chars, start, stop, True)
