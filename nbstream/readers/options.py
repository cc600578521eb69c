"""What the user said about an input, and what the command needs from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

FEEDS = ("x", "bluesky", "mastodon")
FORMATS = (
    *("csv", "tsv", "xlsx", "parquet", "jsonl", "json", "lines", "labelled-lines", "fasttext"),
    *(*FEEDS, "label-studio", "doccano"),
)
#: Given as a field's name, this says that there is no such field.
NO_FIELD = "none"


class Model(Protocol):
    """What a reader may ask of the model that its rows are for."""

    def texts_by_id(self, ids: list[str]) -> dict[str, str]: ...
    def note_alias(self, alias: str, identifier: str) -> None: ...
    def id_of_alias(self, alias: str) -> str | None: ...


@dataclass(frozen=True)
class Options:
    """`with_records` keeps each row's columns. `say` is told what was guessed or passed over.

    If the input `is_live`, no row may wait for the next. `as_is` takes columns and labels as they are,
    however unlikely they look.
    """

    labels: Literal["required", "optional", "ignored"] = "required"
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    text_field: str | None = None
    label_field: str | None = None
    id_field: str | None = None
    label: str | None = None
    labels_file: str | None = None
    label_threshold: float | None = None
    label_separator: str | None = None
    tag_fields: tuple[str, ...] = ()
    time_field: str | None = None
    by: str | None = None
    as_is: bool = False
    keep: tuple[str, ...] = ()
    with_records: bool = False
    is_live: bool = False
    model: Model | None = None
    say: Callable[[str], None] = lambda _: None
