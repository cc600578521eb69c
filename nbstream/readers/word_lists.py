"""Stopword lists and user dictionaries."""

import re
from pathlib import Path

from nbstream.core.errors import InputError
from nbstream.readers.decoding import Source, Text

# jieba's format: a word, then optionally a frequency, then optionally a part of speech.
_DICTIONARY_LINE = re.compile(r"(.+?)(?:\s+(\d+))?(?:\s+[a-z]+)?")


def _lines(path: str) -> list[str]:
    try:
        with Path(path).open("rb") as file:
            return [line.strip() for line in Text(Source(path, file), None).lines() if line.strip()]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def stopwords(path: str) -> list[str]:
    """One word a line. A line that begins with "# " is a comment."""
    return [line for line in _lines(path) if not line.startswith("# ")]


def user_dict(path: str) -> list[tuple[str, int | None]]:
    entries = filter(None, map(_DICTIONARY_LINE.fullmatch, _lines(path)))
    return [(entry[1], int(entry[2]) if entry[2] else None) for entry in entries]
