"""Normalise a batch of texts into one array of characters, each tagged with its kind.

`normalise` is the definition. Most characters normalise without regard to their neighbours, so the
batch path looks those up in a table that fills as characters are met, and takes a text as a whole
only if it has an ampersand or a combining character.
"""

import html
import re
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nbstream.core import unicode
from nbstream.core.jit import Array, kernel, unsigned
from nbstream.text.column import Texts
from nbstream.text.simplifying import simplified

# A tagged character is its code point, its kind << KIND_SHIFT, and the flags below.
SPACE, LETTER, MARK, HAN, RARE_HAN, UNSPACED, SYMBOL, PUNCTUATION = range(8)
CODE_POINT = 0x1FFFFF
KIND_SHIFT = 24
JOINED = 1 << 23  # segmentation put this character in one word with the one before
LATIN, LOOKS_LATIN = 1 << 21, 1 << 22  # It is a letter from a to z, or can stand for one.
BLANK = ord(" ")
#: The letter that each digit, sign, and folded Cyrillic or Greek letter is used for in disguise.
STANDS_FOR = dict(
    zip(
        "0134578@$авеікмнорстухѕјһԁԛԝӏαβεηικνορτυχ",
        "oieastbasabeikmhopctyxsjhdqwlabenikvoptux",
        strict=True,
    )
)

_ENTITY = re.compile(r"&#?[0-9A-Za-z]{1,32};")
# These are variation selectors, and the marks that strike through, underline or overline a letter.
_ORNAMENT = re.compile(
    "[\ufe00-\ufe0f\U000e0100-\U000e01ef\u034f\u0305\u0332-\u0338\u033f\u035f\u0489\u20d2\u20e5\u20eb]"
)
_LONGEST_EXPANSION, _PHRASE = 4, ord("\ufffd")
_JIEBA_RANGE = range(0x4E00, 0x9FD6)
_ANY_HAN = re.compile("[\u2f00-\u2fd5\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
_RARE_HAN = re.compile("[\u3005\u3007\u3400-\u4dbf\u9fd6-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u31f0-\u31ff]")

# A table entry is a tagged character, or EXPANDS with a place and a length in `_expansions`.
_LAST_CODE = 0x10FFFF
_MISSING = 1 << 27  # The table has no entry for the character yet.
_TAGGED = _MISSING - 1
_AMPERSAND = 1 << 28
_EXPANDS = 1 << 29
_IN_CONTEXT = 1 << 30
_LENGTH_BITS = 5
_table = np.zeros(_LAST_CODE + 1, np.int32)
_expansions = np.zeros(1 << 16, np.int32)
_expansions_used = 0
_table_lock = threading.Lock()


class Characters(NamedTuple):
    """Normalised texts, in no order. Text `i` is `chars[starts[i]:ends[i]]`, and ends in a blank."""

    chars: Array
    starts: Array
    ends: Array


class _Visible(dict[int, int | str | None]):
    """A `str.translate` table that drops invisible characters, and makes Chinese ones simplified.

    It also replaces the few characters that stand for a whole phrase, and would multiply a text's size.
    """

    def __missing__(self, code: int) -> int | str | None:
        char = chr(code)
        if unicode.category(char) == "Cf" or _ORNAMENT.match(char):
            self[code] = None
        elif _ANY_HAN.match(char):
            self[code] = simplified(unicode.decomposed(char))
        else:
            self[code] = code if len(unicode.decomposed(char)) <= _LONGEST_EXPANSION else _PHRASE
        return self[code]


_VISIBLE = _Visible()


def normalise(text: str) -> str:
    """Decode entities, drop invisible characters, apply NFKC and fold case.

    >>> normalise("Ｃａｆe\\u0301 &amp; STRA\\u00adẞE")
    'café & strasse'
    """
    return _fold(_decode_entities(text))


_unescape = lru_cache(maxsize=1024)(html.unescape)


def _decode_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: _unescape(entity[0]), text)


def _fold(text: str) -> str:
    visible = text.translate(_VISIBLE)
    folded = unicode.fold(unicode.without_piles(visible))
    # Turkish writes the capitals of "ı" and "i" as "I" and "İ", so all four must be one letter.
    return folded.replace("ı", "i").replace("i\u0307", "i")


def _kind(char: str) -> int:
    category = unicode.category(char)
    if category[0] == "Z" or category in ("Cc", "Cs"):
        return SPACE
    if ord(char) in _JIEBA_RANGE:
        return HAN
    if _RARE_HAN.match(char):
        return RARE_HAN
    if category[0] == "M":
        return MARK
    if category[0] in "LN":
        return UNSPACED if category[0] == "L" and _UNSPACED.match(char) else LETTER
    # An emoji newer than the Unicode tables is unassigned.
    return SYMBOL if category in ("So", "Cn") else PUNCTUATION


def _tag(char: str) -> int:
    kind = _kind(char)
    flags = LATIN * ("a" <= char <= "z") | LOOKS_LATIN * (char in STANDS_FOR)
    return BLANK if kind == SPACE else ord(char) | kind << KIND_SHIFT | flags


def _add_to_table(code: int) -> None:
    global _expansions_used
    normal = normalise(chr(code))
    tagged = [_tag(char) for char in normal]
    if len(tagged) == 1:
        entry = tagged[0]
    elif len(tagged) > len(chr(code).encode()):  # There would be no room for it.
        entry = BLANK | _IN_CONTEXT
    else:
        _expansions[_expansions_used : _expansions_used + len(tagged)] = tagged
        entry = _EXPANDS | _expansions_used << _LENGTH_BITS | len(tagged)
        _expansions_used += len(tagged)
    first = normal[:1]
    if first and (_kind(first) == MARK or "\u1160" <= first <= "\u11ff"):
        entry |= _IN_CONTEXT
    _table[code] = entry | _AMPERSAND * (code == ord("&"))


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


def decode(chars: Array) -> str:
    """The string of an array of characters, tagged or not."""
    return (chars & CODE_POINT).astype("<i4", copy=False).tobytes().decode("utf-32-le")


@kernel
def kind_of(char: int) -> int:
    return char >> KIND_SHIFT


@kernel
def _code_at(utf8: Array, at: int) -> tuple[int, int]:
    """The character of several bytes that begins at `at`, and its end."""
    size = 2 + (utf8[at] >= 0xE0) + (utf8[at] >= 0xF0)
    code, end = utf8[at] & 0x7F >> size, min(at + size, len(utf8))
    for following in range(at + 1, end):
        code = code << 6 | utf8[following] & 0x3F
    return min(code, _LAST_CODE), end


@kernel
def _translate_text(utf8: Array, table: Array, expansions: Array, out: Array) -> tuple[int, int]:
    """Give how many characters were written, which is at most one a byte, and all their flags."""
    at = size = flags = 0
    while at < len(utf8):
        code, at = utf8[unsigned(at)] & 0xFF, at + 1
        if code >= 0x80:
            code, at = _code_at(utf8, at - 1)
        entry = table[unsigned(code)] or _MISSING
        flags |= entry
        if entry & _EXPANDS:
            first = (entry & _TAGGED) >> _LENGTH_BITS
            for part in range(first, first + (entry & (1 << _LENGTH_BITS) - 1)):
                out[size] = expansions[part]
                size += 1
        else:
            out[unsigned(size)] = entry & _TAGGED
            size += 1
    return size, flags


@kernel
def _translate(
    utf8: Array,
    bounds: Array,
    table: Array,
    expansions: Array,
    wary_of: int,
    out: Characters,
    flags: Array,
) -> int:
    """Add the texts to `out`, but for those that have a flag in `wary_of`. Give the room that they took."""
    end = 0
    for text in range(len(flags)):
        own = utf8[bounds[text] : bounds[text + 1]]
        size, flags[text] = _translate_text(own, table, expansions, out.chars[end:])
        if not flags[text] & wary_of:
            out.chars[end + size] = BLANK
            out.starts[text], out.ends[text] = end, end + size + 1
            end += size + 1
    return end


def _complete_table(text: str) -> None:
    with _table_lock:
        for code in map(ord, set(text)):
            if not _table[code]:
                _add_to_table(code)


def _tagged(texts: Texts, wary_of: int) -> Characters:
    """A text that has a flag in `wary_of` is mended as a whole, and then follows the others."""
    starts, ends, flags = np.empty((3, len(texts)), np.int64)
    chars = np.empty(len(texts.utf8) + len(texts), np.int32)
    utf8 = np.frombuffer(texts.utf8, np.uint8)
    size = _translate(
        utf8, texts.bounds, _table, _expansions, wary_of, Characters(chars, starts, ends), flags
    )
    parts = [chars[:size]]
    for flag in (_MISSING, _AMPERSAND, _IN_CONTEXT):
        if len(rows := np.flatnonzero(flags & wary_of & flag)):
            flags[rows], own = 0, [texts[row] for row in rows.tolist()]
            if flag == _MISSING:
                _complete_table("".join(own))
                more = _tagged(Texts.of(own), wary_of)
            elif flag == _AMPERSAND:
                more = _tagged(Texts.of(list(map(_decode_entities, own))), _MISSING | _IN_CONTEXT)
            else:
                more = _tagged(Texts.of(list(map(_fold, own))), _MISSING)
            starts[rows], ends[rows] = size + more.starts, size + more.ends
            parts.append(more.chars)
            size += len(more.chars)
    if size > len(chars):  # Mending seldom makes texts longer.
        return Characters(np.concatenate(parts), starts, ends)
    np.concatenate([chars[:0], *parts[1:]], out=chars[len(parts[0]) : size])
    return Characters(chars[:size], starts, ends)


def tagged_characters(texts: Sequence[str]) -> Characters:
    return _tagged(Texts.of(texts), _MISSING | _AMPERSAND | _IN_CONTEXT)
