"""What a row can say besides its text and labels: its tags, who gave the label, and when."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec

from nbstream.core.errors import InputError
from nbstream.core.scalars import as_string

MAX_TAGS = 16
MAX_TAG_LENGTH = 200
#: The keys of a canonical row that `notes_of` reads.
NOTE_FIELDS = frozenset({"tags", "by", "time", "version", "if_unlabelled"})

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])")
_YEAR_3000 = 32_503_680_000


class Notes(msgspec.Struct, omit_defaults=True, frozen=True, gc=False):
    """`time` is when the text was written or, for an undo, from when labels are taken back.

    A late label with a `version` holds only for the text that came with that version, or has it as its
    `text_id`. One given `if_unlabelled` does not replace another person's. An undo that is for the
    `last` label takes back no other.
    """

    by: str = ""
    tags: dict[str, str] | None = None
    time: float = 0
    version: str = ""
    if_unlabelled: bool = False
    last: bool = False

    def canonical(self) -> dict[str, Any]:
        """What `notes_of` would read as these."""
        return {name: value for name, value in msgspec.structs.asdict(self).items() if value}


NO_NOTES = Notes()


def short_string(value: Any, what: str) -> str:
    """A name or a tag's value on one line, or an empty string for a missing value."""
    text = " ".join((as_string(value, what) or "").split())
    if len(text) > MAX_TAG_LENGTH:
        raise InputError(
            f"the {what} has {len(text):,} characters and the limit is {MAX_TAG_LENGTH}"
        )
    return text


@lru_cache(maxsize=256)
def _tag_name(name: Any) -> str:
    if not (cleaned := short_string(name, "tag's name")) or "=" in cleaned:
        raise InputError(f"a tag's name cannot be empty or hold '=', as {cleaned!r} does")
    return cleaned


def clean_tags(tags: Any) -> dict[str, str] | None:
    """A tag without a value is left out.

    >>> clean_tags({"author": " u7 ", "age": 3.0, "forum": None})
    {'author': 'u7', 'age': '3'}
    """
    if tags is None:
        return None
    if not isinstance(tags, Mapping) or len(tags) > MAX_TAGS:
        raise InputError(
            f'the tags must be an object of at most {MAX_TAGS} values, such as {{"author": "u7"}}'
        )
    return {
        _tag_name(name): text
        for name, value in tags.items()
        if (text := short_string(value, "tag"))
    } or None


def are_clean_tags(column: Sequence[Any]) -> bool:
    """Whether `clean_tags` would change none of these. Asking is far quicker than cleaning each."""
    if not set(map(type, column)) <= {dict} or not all(0 < len(own) <= MAX_TAGS for own in column):
        return False
    values = list(chain.from_iterable(map(dict.values, column)))
    if not set(map(type, values)) <= {str}:
        return False
    try:
        return all(_tag_name(name) == name for name in set().union(*column)) and all(
            value and short_string(value, "tag") == value for value in set(values)
        )
    except InputError:
        return False


def tags_from_pairs(pairs: Sequence[str]) -> dict[str, str] | None:
    """Read tags that are written NAME=VALUE."""
    tags = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
    if len(tags) < len(pairs) or not all(tags.values()):
        raise InputError("write a tag as NAME=VALUE, and each name once")
    return tags or None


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
    if value == 0 or (
        not (text := value.isoformat() if isinstance(value, date) else short_string(value, "time"))
        or text == "NaT"
    ):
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


def notes_of(item: Mapping[str, Any]) -> Notes:
    """Those of a canonical row."""
    tags = item.get("tags")
    by = short_string(item.get("by"), "`by`")
    version = short_string(item.get("version"), "version")
    return Notes(
        by,
        clean_tags(tags),
        clean_time(item.get("time")),
        version,
        item.get("if_unlabelled") is True,
        item.get("last") is True,
    )
