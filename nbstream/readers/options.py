"""What the user said about an input, and what the command needs from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

FORMATS = (
    *("csv", "tsv", "xlsx", "jsonl", "json", "lines", "labelled-lines"),
    *("x", "bluesky", "mastodon", "label-studio", "doccano"),
)


@dataclass(frozen=True)
class Options:
    """`with_records` keeps each row's columns; `say` is told what was detected.

    If the input `is_live`, no row may wait for the next.
    """

    labels: Literal["required", "optional", "ignored"] = "required"
    format: str | None = None
    encoding: str | None = None
    text_field: str | None = None
    label_field: str | None = None
    id_field: str | None = None
    sheet: str | None = None
    keep: tuple[str, ...] = ()
    with_records: bool = False
    is_live: bool = False
    say: Callable[[str], None] = lambda _: None
