"""The character n-grams of a word, which let `auto` read words it has never seen."""

from nbstream.jit import Array, kernel
from nbstream.text.characters import CODE_POINT
from nbstream.text.hashing import LONG_GRAM, SEED, SHORT_GRAM, mix, to_key
from nbstream.text.tokens import MAX_WORD_LENGTH

# A Hangul syllable is up to three letters, a word has two edges, and there are two sizes of gram.
MAX_LETTERS = 3 * MAX_WORD_LENGTH + 2
MAX_GRAMS = 2 * MAX_LETTERS

_WORD_START, _WORD_END = 1, 2
_ZERO, _NINE = ord("0"), ord("9")
_SYLLABLES, _SYLLABLES_END = 0xAC00, 0xD7A4


@kernel
def _is_dense(code: int) -> bool:
    """Whether the script's words are a few characters long: Han, kana, Thai and its neighbours."""
    return (
        0x0E00 <= code < 0x1100
        or 0x1780 <= code < 0x1800
        or 0x3000 <= code < 0xA000
        or 0x20000 <= code < 0x40000
    )


@kernel
def _letters(chars: Array, start: int, end: int, letters: Array) -> int:
    """Write the word between edge marks, with all digits alike and Hangul taken apart."""
    letters[0], size = _WORD_START, 1
    for at in range(start, min(end, start + MAX_WORD_LENGTH)):
        code = chars[at] & CODE_POINT
        if _SYLLABLES <= code < _SYLLABLES_END:
            code -= _SYLLABLES
            letters[size], letters[size + 1] = 0x1100 + code // 588, 0x1161 + code % 588 // 28
            letters[size + 2] = 0x11A7 + code % 28
            size += 3 if code % 28 else 2
        else:
            letters[size] = _ZERO if _ZERO <= code <= _NINE else code
            size += 1
    letters[size] = _WORD_END
    return size + 1


@kernel
def _slide(letters: Array, width: int, view: int, out: Array, count: int) -> int:
    width = min(width, len(letters))
    for start in range(len(letters) - width + 1):
        state = SEED
        for at in range(start, start + width):
            state = mix(state, letters[at])
        out[count] = to_key(state, view)
        count += 1
    return count


@kernel
def gram_keys(chars: Array, start: int, end: int, letters: Array, out: Array) -> int:
    """Write the keys of a word's grams to `out` and give their number. `letters` is scratch."""
    size = _letters(chars, start, end, letters)
    if _is_dense(letters[1]):
        count = _slide(letters[1 : size - 1], 1, SHORT_GRAM, out, 0)
        return _slide(letters[:size], 2, LONG_GRAM, out, count)
    count = _slide(letters[:size], 3, SHORT_GRAM, out, 0)
    return _slide(letters[:size], 5, LONG_GRAM, out, count)
