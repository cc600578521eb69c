"""Features' names, as Redis stores and users see them. Many names are one UTF-8 string, a line each.

A pair's name is its words with a space between. The start and the end of a text count as empty
words, so "so good" has the pairs " so", "so good" and "good ".
"""

from collections.abc import Sequence

import numpy as np

from nbstream.core.jit import Array, kernel, unsigned
from nbstream.text.characters import BLANK, code_points, decode
from nbstream.text.features import Features
from nbstream.text.hashing import EDGE, PAIR, pair_key, view_of, word_key
from nbstream.text.tokens import Tokens

NAME_END = ord("\n")


def joined(names: Sequence[str]) -> bytes:
    return "\n".join([*names, ""]).encode()


def listed(names: bytes) -> list[str]:
    return names.decode().split("\n")[:-1]


@kernel
def _copy_token(tokens: Tokens, token: int, out: Array, size: int) -> int:
    for at in range(tokens.starts[token], tokens.ends[token]):
        out[unsigned(size)] = tokens.chars[unsigned(at)]
        size += 1
    return size


@kernel
def _spell(features: Features, chosen: Array, out: Array) -> int:
    tokens, size = features.tokens, 0
    for feature in chosen:
        key, place = features.keys[feature], features.places[feature]
        if place >= 0:
            size = _copy_token(tokens, place, out, size)
        if view_of(key) == PAIR:
            out[size] = BLANK
            size += 1
            if place < 0:
                size = _copy_token(tokens, ~place, out, size)
            elif key != pair_key(tokens.keys[place], EDGE):
                size = _copy_token(tokens, place + 1, out, size)
        out[size] = NAME_END
        size += 1
    return size


def spell(features: Features, chosen: Array, repeats: int = 1) -> bytes:
    """The names of the features at the positions `chosen`, none of which may come more than
    `repeats` times.
    """
    tokens = features.tokens  # each is in at most a word and two pairs
    out = np.empty(3 * repeats * (tokens.ends - tokens.starts).sum() + 2 * len(chosen), np.int32)
    return decode(out[: _spell(features, chosen, out)]).encode()


@kernel
def _parse(seed: int, names: Tokens) -> None:
    chars, starts, ends, keys, _ = names
    for index in range(len(keys)):
        start, end = starts[index], ends[index]
        space = start
        while chars[unsigned(space)] > BLANK:
            space += 1
        keys[index] = word_key(seed, chars, start, space)
        if space < end:
            keys[index] = pair_key(keys[index], word_key(seed, chars, space + 1, end))


def parse(seed: int, names: bytes, count: int) -> Tokens:
    """`count` names, as the tokens of one text."""
    chars = code_points(names.decode()).copy()
    ends = np.flatnonzero(chars == NAME_END).astype(np.int32)
    if len(ends) != count:
        raise ValueError("a feature's name holds a line break")
    starts = np.zeros_like(ends)
    starts[1:] = ends[:-1] + 1
    parsed = Tokens(chars, starts, ends, np.empty(count, np.int64), np.array([0, count]))
    _parse(seed, parsed)
    return parsed


def spell_again(names: Tokens, chosen: Array) -> bytes:
    """Some of the names that `parse` gave."""
    sizes = names.ends[chosen] + 1 - names.starts[chosen]
    shifts = np.repeat(names.ends[chosen] + 1 - np.cumsum(sizes), sizes)
    return decode(names.chars[np.arange(len(shifts)) + shifts]).encode()
