"""Times and lengths of time, as people and programs write them."""

import math
import re
import time
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from nbstream.core.errors import InputError
from nbstream.core.scalars import short_string

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])")
_YEAR_3000 = 32_503_680_000


def span_seconds(span: str | float) -> float:
    """A length of time such as "90m", "1h" or "7d", or a number of seconds."""
    if not isinstance(span, str):
        return float(span)
    if not (match := _SPAN.fullmatch(span.strip())):
        raise InputError(f"{span!r} is no length of time; write it like 90m, 1h or 7d")
    return float(match[1]) * _SECONDS[match[2]]


def _parsed(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return parsedate_to_datetime(text)  # X and e-mail write times this way.


def clean_time(value: Any) -> float:
    """Seconds since 1970, or 0 for no time. A time without a zone is in UTC.

    >>> clean_time("2027-01-02T09:30:00Z") == clean_time(1798882200) == clean_time("1798882200000")
    True
    """
    text = value.isoformat() if isinstance(value, date) else short_string(value, "time")
    if text in ("", "NaT") or value == 0:
        return 0
    try:
        # These are seconds, or thousandths of them, or less.
        if re.fullmatch(r"[0-9]{9,}(\.[0-9]*)?", text):
            return float(text) / 1000.0 ** max(
                0, math.ceil(math.log(float(text) / _YEAR_3000, 1000))
            )
        moment = _parsed(text)
        # Some programs write the first or the last day that there is for no time at all.
        return (
            moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            if 1000 < moment.year < 3000
            else 0
        )
    except (ValueError, OverflowError):
        raise InputError(
            f"the time {text!r} is not like 2027-01-02T09:30:00Z, or seconds since 1970"
        ) from None


def clean_since(value: Any) -> float:
    """A time, or a length of time before now."""
    return (
        time.time() - span_seconds(value)
        if isinstance(value, str) and _SPAN.fullmatch(value)
        else clean_time(value)
    )


def shown_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
