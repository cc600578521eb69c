"""Pieces of text that, repeated, work some part of the tokeniser as hard as it can be worked."""

import random

_random = random.Random(0)


def _drawn(first: int, last: int) -> str:
    return "".join(chr(_random.randrange(first, last)) for _ in range(200_000))


HOSTILE = {
    "Marks out of order": "\u0301\u0316",
    "Marks that invisible characters keep apart": "\u0301\u200d\u0316",
    "Characters that decompose into marks": "\u0f73\uff9e",
    "Thirty marks on each letter": "a" + "\u0301\u0316" * 15,
    "A character that stands for a phrase": "\ufdfa",
    "A character that stands for four": "\u3300\u2057",
    "Entities": "&lt;&#769;",
    "Ampersands": "&",
    "Hangul letters": "\u1100\u1161\u11a8",
    "Links and mentions": "@http:www.",
    "One Chinese character": "哈",
    "Chinese characters at random": _drawn(0x4E00, 0x9FD6),
    "Thai at random": _drawn(0x0E01, 0x0E4F),
    "Symbols at random": _drawn(0x2500, 0x2B00),
    "Any characters at random": _drawn(0x10000, 0x110000),
    "Words of random Hangul": _drawn(0xAC00, 0xD7A4).translate(
        dict.fromkeys(range(0xAC00, 0xAC70), " ")
    ),
}


def of_length(unit: str, length: int) -> str:
    return (unit * (length // len(unit) + 1))[:length]
