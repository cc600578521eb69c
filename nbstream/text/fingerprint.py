"""A hash that copies of a text share, whatever their case, punctuation, links, mentions and "RT"."""

import numpy as np

from nbstream.core.jit import Array, kernel
from nbstream.text.characters import CODE_POINT, LETTER, MARK, PUNCTUATION, kind_of
from nbstream.text.hashing import SEED, mix, word_key
from nbstream.text.links import begins, is_domain
from nbstream.text.tokens import Tokens

_RT = np.array([ord("r"), ord("t")])
_AT, _UNDERSCORE = ord("@"), ord("_")
_BITS = 62


@kernel
def _noise_end(chars: Array, start: int, end: int) -> int:
    """Where the link, mention or "RT" that begins at this token ends, or `start` if it is none."""
    at = start
    if is_domain(chars, start, end):
        at = end
    elif at > 0 and chars[at - 1] & CODE_POINT == _AT:
        while LETTER <= kind_of(chars[at]) <= MARK or chars[at] & CODE_POINT == _UNDERSCORE:
            at += 1
    elif end - start == len(_RT) and begins(chars, at, _RT):
        at = end
    return at


@kernel
def _fingerprint(tokens: Tokens, out: Array) -> None:
    chars, starts, ends, _, bounds = tokens
    for text in range(len(out)):
        state, noise_end = SEED, 0
        for token in range(bounds[text], bounds[text + 1]):
            start = starts[token]
            if start >= noise_end:
                noise_end = _noise_end(chars, start, ends[token])
            if start >= noise_end and kind_of(chars[start]) != PUNCTUATION:
                state = mix(state, word_key(SEED, chars, start, ends[token]))
        out[text] = mix(state, 0) & ((1 << _BITS) - 1)


def fingerprints(tokens: Tokens) -> Array:
    out = np.empty(len(tokens.bounds) - 1, np.int64)
    _fingerprint(tokens, out)
    return out


def in_holdout(prints: Array, rate: float) -> Array:
    """Which of the fingerprints are in the holdout sample."""
    return np.asarray(prints < int(rate * (1 << _BITS)))


def copy_fields(prints: Array) -> list[str]:
    """Fingerprints as they are named in Redis."""
    return prints.astype(">i8").tobytes().hex(" ", 8).split()


def count_copies(prints: Array, signs: Array) -> tuple[list[str], list[int]]:
    """The distinct fingerprints' fields, and the sum of `signs` for each."""
    distinct, places = np.unique(prints, return_inverse=True)
    counts = np.bincount(places, signs).astype(np.int64)
    return copy_fields(distinct), counts.tolist()
