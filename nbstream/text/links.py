"""A link counts as its domain: not as "https", "www" and "com", and without its path."""

import numpy as np

from nbstream.core.jit import Array, kernel
from nbstream.text.characters import BLANK, CODE_POINT, LETTER, kind_of

_HTTP, _HTTPS, _WWW, _COM, _NET, _ORG = (
    np.array([ord(char) for char in start])
    for start in ("http://", "https://", "www.", ".com", ".net", ".org")
)
DOT, COLON, _HYPHEN, _SLASH = map(ord, ".:-/")
_LONGEST_DOMAIN = 100


@kernel
def begins(chars: Array, at: int, prefix: Array) -> bool:
    matched = 0
    while matched < len(prefix) and chars[at + matched] & CODE_POINT == prefix[matched]:
        matched += 1
    return matched == len(prefix)


@kernel
def _is_in_name(char: int) -> bool:
    return kind_of(char) == LETTER and char & CODE_POINT < 0x500


@kernel
def link_at(chars: Array, start: int) -> tuple[int, int, int]:
    """Where the domain of a link at `start` begins and ends, and where the link ends, or zeros if it is none.

    Without "http" or "www", only the three commonest endings make a link.
    """
    first = start + 7 * begins(chars, start, _HTTP) + 8 * begins(chars, start, _HTTPS)
    first += 4 * begins(chars, first, _WWW)
    end, last_dot = first, 0
    while end < first + _LONGEST_DOMAIN:
        code = chars[end] & CODE_POINT
        if not (
            _is_in_name(chars[end])
            or (code in (DOT, _HYPHEN) and end > first and _is_in_name(chars[end + 1]))
        ):
            break
        last_dot = end if code == DOT else last_dot
        end += 1
    is_common = (
        begins(chars, last_dot, _COM)
        or begins(chars, last_dot, _NET)
        or begins(chars, last_dot, _ORG)
    )
    if not last_dot or not (first > start or (is_common and end == last_dot + 4)):
        return 0, 0, 0
    stop = end
    if chars[end] & CODE_POINT == _SLASH:
        while chars[stop] != BLANK and chars[stop] & CODE_POINT < 128:
            stop += 1
    return first, end, stop


@kernel
def is_domain(chars: Array, start: int, end: int) -> bool:
    """Whether a token has a dot inside it, which only a domain or a dictionary's word can."""
    found = False
    for at in range(start + 1, end - 1):
        found |= chars[at] & CODE_POINT == DOT
    return found
