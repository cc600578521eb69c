"""Find which columns or JSON fields hold the text and the label."""

import re
from collections.abc import Sequence
from typing import Literal

from nbstream.core.errors import InputError

Role = Literal["text", "label", "id"]

# The first of each is the canonical name, which wins over the others.
_USUAL_NAMES: dict[Role, tuple[str, ...]] = {
    "text": (
        *("text", "tweet", "content", "review", "comment", "message", "body", "sentence"),
        *("texts", "tweets", "reviews", "comments", "文本", "内容", "评论"),
    ),
    "label": ("label", "class", "sentiment", "category", "labels", "标签", "类别"),
    "id": (),
}
_LISTED = 30


class NoColumnError(InputError):
    """No column has the name that is wanted for a role."""


def _plain(name: str) -> str:
    """'Tweet Text', 'tweetText' and 'tweet-text' are all 'tweet_text'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", name.strip("\ufeff\u200b* \t\xa0"))
    return re.sub(r"[\s_-]+", "_", spaced.casefold())


def matches(names: Sequence[str], role: Role, given: str | None) -> list[int]:
    """The places of the names that fit best: the one the user gave, or else a usual one."""
    plain = [_plain(name) if len(name) < 200 else "" for name in names]
    usual = _USUAL_NAMES[role]
    if given is not None:
        fits = [[name == given for name in names], [name == _plain(given) for name in plain]]
    else:
        last_words = [name.split("_", 2)[-1] if name.count("_") < 3 else "" for name in plain]
        last_words = [
            # `label_text` names a label, and `predicted_label` is nobody's judgement.
            ""
            if name.startswith(("predicted_", "label_", "class_", "category_", "total_", "num_"))
            else w
            for name, w in zip(plain, last_words, strict=True)
        ]
        fits = [
            [name in usual[:1] for name in plain],
            [name in usual for name in plain],
            [word in usual[:1] for word in last_words],
            [word in usual[:8] for word in last_words],
        ]
    return next(([i for i, fit in enumerate(row) if fit] for row in fits if any(row)), [])


def label_places(names: Sequence[str], given: str | None) -> list[int]:
    """The places of the columns that `--label-field a,b,c` names, or none if it names one."""
    if not given or "," not in given or given in names:
        return []
    return [place_of(names, name.strip(), "--label-field") for name in given.split(",")]


def listing(names: Sequence[str]) -> str:
    shown = [repr(name if len(name) <= 70 else name[:67] + "...") for name in names[:_LISTED]]
    return ", ".join(shown) + (", ..." if len(names) > _LISTED else "")


def not_found(names: Sequence[str], role: Role, given: str | None, noun: str) -> InputError:
    if given is not None:
        return NoColumnError(
            f"no {noun} {given!r} for --{role}-field; the {noun}s are {listing(names)}"
        )
    return NoColumnError(
        f"found no {role} {noun} among {listing(names)}; name one with --{role}-field"
    )


def place_of(names: Sequence[str], name: str, option: str) -> int:
    """The column that an option names."""
    if not (found := matches(names, "id", name)):
        raise InputError(f"no column {name!r} for {option}; the columns are {listing(names)}")
    return found[0]


def choose(
    names: Sequence[str], role: Role, given: str | None, *, required: bool, noun: str = "column"
) -> int | None:
    found = matches(names, role, given)
    if len(found) > 1:
        raise InputError(
            f"the {role} could be in any of the {noun}s {listing([names[i] for i in found])}; "
            f"name one with --{role}-field"
        )
    if not found and required:
        raise not_found(names, role, given, noun)
    return found[0] if found else None
