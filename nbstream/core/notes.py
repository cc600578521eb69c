"""What a row can say besides its text and labels: its tags, who gave the label, and when."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec

from nbstream.core.errors import InputError
from nbstream.core.scalars import short_string
from nbstream.core.times import clean_time

MAX_TAGS = 16
#: The keys of a canonical row that `notes_of` reads.
NOTE_FIELDS = frozenset({"tags", "by", "time", "version", "if_unlabelled"})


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
