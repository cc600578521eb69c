"""Strings from whatever a JSON document, NumPy or pandas holds."""

import re
from numbers import Number
from typing import Any

from nbstream.core.errors import InputError

MAX_NAME_LENGTH = 200

_SURROGATE = re.compile("[\ud800-\udfff]")


def without_surrogates(text: str) -> str:
    """A tweet that was cut short can end in half an emoji, which UTF-8 cannot hold."""
    return _SURROGATE.sub("\ufffd", text)


def as_string(value: Any, what: str) -> str | None:
    """A scalar as a string, or None for the missing values of JSON, NumPy and pandas."""
    if isinstance(value, str):
        try:
            value.encode()  # several times quicker than searching
        except UnicodeEncodeError:
            return without_surrogates(value)
        return value if type(value) is str else str(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__name__ in ("bool", "bool_"):
        return str(value).lower()
    if isinstance(value, Number):
        return None if value != value else str(value).removesuffix(".0")
    hint = "; give one object per row, not one per column" * isinstance(value, dict | list)
    raise InputError(f"the {what} must be a string or a number, not {type(value).__name__}{hint}")


def short_string(value: Any, what: str) -> str:
    """A name or a tag's value on one line, or an empty string for a missing value."""
    text = " ".join((as_string(value, what) or "").split())
    if len(text) > MAX_NAME_LENGTH:
        raise InputError(
            f"the {what} has {len(text):,} characters and the limit is {MAX_NAME_LENGTH}"
        )
    return text
