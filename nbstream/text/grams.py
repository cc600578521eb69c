"""The character n-grams of a word, which let `auto` read words it has never seen."""

from collections.abc import Iterator

import numpy as np

from nbstream.core.jit import Array, kernel, unsigned
from nbstream.text.characters import CODE_POINT
from nbstream.text.hashing import LONG_GRAM, SEED, SHORT_GRAM, mix, to_key
from nbstream.text.links import is_domain
from nbstream.text.tokens import MAX_WORD_LENGTH, Tokens

# A Hangul syllable is up to three letters, a word has two edges, and there are two sizes of gram.
_MAX_LETTERS = 3 * MAX_WORD_LENGTH + 2
_MAX_GRAMS = 2 * _MAX_LETTERS

_KEYS_AT_ONCE = 1 << 16
_BITS = 21
_THREE_LETTERS = (1 << 3 * _BITS) - 1
_WORD_START, _WORD_END = 1, 2
# A word of ordinary length, in characters that no token has.
_ANY_LINK = np.arange(3, 7, dtype=np.int32)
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
        code = chars[unsigned(at)] & CODE_POINT
        if _SYLLABLES <= code < _SYLLABLES_END:
            code -= _SYLLABLES
            letters[size] = 0x1100 + code // 588
            letters[size + 1] = 0x1161 + code % 588 // 28
            letters[size + 2] = 0x11A7 + code % 28
            size += 3 if code % 28 else 2
        else:
            letters[unsigned(size)] = _ZERO if _ZERO <= code <= _NINE else code
            size += 1
    letters[size] = _WORD_END
    return size + 1


@kernel
def _gram_keys(chars: Array, start: int, end: int, letters: Array, out: Array) -> int:
    """Write the keys of a word's grams to `out` and give their number. `letters` is scratch."""
    if is_domain(chars, start, end):  # All that sites have in common is that they are linked to.
        size = _letters(_ANY_LINK, 0, len(_ANY_LINK), letters)
    else:
        size = _letters(chars, start, end, letters)
    count = 0
    if _is_dense(letters[1]):  # single characters, and pairs with the edges
        for at in range(1, size):
            out[count] = to_key(mix(SEED, letters[at - 1] << _BITS | letters[at]), LONG_GRAM)
            out[count + 1] = to_key(mix(SEED, letters[at]), SHORT_GRAM)
            count += 2
        return count - 1
    # Three letters fit in one number, and five are two such triples that share a letter.
    triple = letters[0] << _BITS | letters[1]
    previous = 0
    before_previous = 0
    for at in range(2, size):
        triple = (triple << _BITS | letters[at]) & _THREE_LETTERS
        mixed = mix(SEED, triple)
        out[unsigned(count)] = to_key(mixed, SHORT_GRAM)
        count += 1
        if at >= 4 or at == size - 1:  # a word shorter than five is its own long gram
            out[unsigned(count)] = to_key(
                mix(before_previous if at >= 4 else previous, triple), LONG_GRAM
            )
            count += 1
        previous, before_previous = mixed, previous
    return count


@kernel
def _all_gram_keys(tokens: Tokens, words: Array, letters: Array, keys: Array, bounds: Array) -> int:
    """Go on until done or out of room, and give the number of words done."""
    for index in range(len(words)):
        size = bounds[index]
        start = tokens.starts[words[index]]
        end = tokens.ends[words[index]]
        if size + _MAX_GRAMS > len(keys):
            return index
        bounds[index + 1] = size + _gram_keys(tokens.chars, start, end, letters, keys[size:])
    return len(words)


def grams_of(tokens: Tokens, words: Array) -> Iterator[tuple[slice, Array, Array]]:
    """The grams of the tokens `words`, in parts: a slice of `words`, the keys, and each word's bounds."""
    letters, first = np.empty(_MAX_LETTERS + 1, np.int64), 0
    while first < len(words):
        part = words[first : first + _KEYS_AT_ONCE].astype(np.int64, copy=False)
        keys = np.empty(min(_KEYS_AT_ONCE, _MAX_GRAMS * len(part)), np.int64)
        bounds = np.zeros(len(part) + 1, np.int64)
        done = _all_gram_keys(tokens, part, letters, keys, bounds)
        yield slice(first, first + done), keys[: bounds[done]], bounds[: done + 1]
        first += done
