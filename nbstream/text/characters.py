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
_SHORT_TEXT = 30
_JIEBA_RANGE = range(0x4E00, 0x9FD6)
_ANY_HAN = re.compile("[\u2f00-\u2fd5\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
_RARE_HAN = re.compile("[\u3005\u3007\u3400-\u4dbf\u9fd6-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u31f0-\u31ff]")

# A table entry is a tagged character, or EXPANDS with a place and a length in `_expansions`.
_AMPERSAND = 1 << 28
_EXPANDS = 1 << 29
_IN_CONTEXT = 1 << 30
_LENGTH_BITS = 5
_table = np.zeros(0x110000, np.int32)
_expansions = np.zeros(1 << 16, np.int32)
_expansions_used = 0
_table_lock = threading.Lock()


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
    folded = unicode.fold(unicode.without_piles(visible) if len(visible) > _SHORT_TEXT else visible)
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
    else:
        _expansions[_expansions_used : _expansions_used + len(tagged)] = tagged
        entry = _EXPANDS | _expansions_used << _LENGTH_BITS | len(tagged)
        _expansions_used += len(tagged)
    first = normal[:1]
    if first and (_kind(first) == MARK or "\u1160" <= first <= "\u11ff"):
        entry |= _IN_CONTEXT
    _table[code] = entry | _AMPERSAND * (code == ord("&"))


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def decode(chars: Array) -> str:
    """The string of an array of characters, tagged or not."""
    return (chars & CODE_POINT).astype("<i4", copy=False).tobytes().decode("utf-32-le")


@kernel
def kind_of(char: int) -> int:
    return char >> KIND_SHIFT


@kernel
def _survey(codes: Array, starts: Array, lengths: Array, table: Array, flags: Array) -> int:
    """Give the room that the texts need. A text's flags are its entries', or -1 if some are missing."""
    room = 0
    for text in range(len(starts)):
        seen, lowest = 0, 1
        own = codes[starts[text] : starts[text] + lengths[text]]
        for index in range(len(own)):
            entry = table[np.uint32(own[index])]
            seen |= entry
            lowest = min(lowest, entry)
        if seen & _EXPANDS:
            for index in range(len(own)):
                if table[own[index]] & _EXPANDS:
                    room += table[own[index]] & ((1 << _LENGTH_BITS) - 1)
        flags[text] = seen if lowest else -1
        room += len(own) + 1
    return room


@kernel
def _translate(
    codes: Array,
    starts: Array,
    lengths: Array,
    table: Array,
    expansions: Array,
    chars: Array,
    bounds: Array,
) -> None:
    size = 0
    for text in range(len(starts)):
        own = codes[starts[text] : starts[text] + lengths[text]]
        for index in range(len(own)):
            entry = table[np.uint32(own[index])] & ~(_AMPERSAND | _IN_CONTEXT)
            if entry & _EXPANDS:
                first = (entry ^ _EXPANDS) >> _LENGTH_BITS
                for part in range(first, first + (entry & ((1 << _LENGTH_BITS) - 1))):
                    chars[size] = expansions[part]
                    size += 1
            else:
                chars[unsigned(size)] = entry
                size += 1
        chars[size] = BLANK
        size += 1
        bounds[text + 1] = size


def _surveyed(texts: Texts) -> tuple[Array, Array, Array, Array, int]:
    """Code points, the texts' starts, lengths and flags, and the room needed."""
    codes, starts = code_points(texts.joined), texts.bounds[:-1].copy()
    lengths, flags = texts.lengths.astype(np.int64), np.empty(len(texts), np.int64)
    room = _survey(codes, starts, lengths, _table, flags)
    if len(again := np.flatnonzero(flags < 0)):
        with _table_lock:
            for code in map(ord, set("".join([texts[i] for i in again.tolist()]))):
                if not _table[code]:
                    _add_to_table(code)
        found = np.empty(len(again), np.int64)
        room += _survey(codes, starts[again], lengths[again], _table, found)
        flags[again] = found
    return codes, starts, lengths, flags, room


def tagged_characters(texts: Sequence[str]) -> tuple[Array, Array]:
    """The normalised characters of all texts, each ending in a blank, and the texts' bounds."""
    column, mended = Texts.of(texts), dict[int, str]()
    codes, starts, lengths, flags, room = _surveyed(column)
    parts = [codes]
    for flag, mend in ((_AMPERSAND, _decode_entities), (_IN_CONTEXT, _fold)):
        if len(redo := np.flatnonzero(flags & flag)):
            rows = redo.tolist()
            new = [mend(mended[row] if row in mended else column[row]) for row in rows]
            more, more_starts, lengths[redo], flags[redo], more_room = _surveyed(Texts.of(new))
            starts[redo], room = sum(map(len, parts)) + more_starts, room + more_room
            mended.update(zip(rows, new, strict=True))
            parts.append(more)
    if mended:
        codes = np.concatenate(parts)
        codes.flags.writeable = False  # a writeable array would compile the kernel again
    chars = np.empty(room, np.int32)
    bounds = np.zeros(len(texts) + 1, np.int64)
    _translate(codes, starts, lengths, _table, _expansions, chars, bounds)
    return chars[: bounds[-1]], bounds
