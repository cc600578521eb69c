"""Find texts by their label, their tags, or who labelled them. This reads all the model's texts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from nbstream.core.errors import InputError
from nbstream.core.labels import clean_label, label_fields, label_key, labels_in, respelled
from nbstream.core.notes import Notes, clean_tags
from nbstream.core.reports import LearnedText
from nbstream.core.rows import text_id
from nbstream.core.scalars import short_string
from nbstream.core.times import clean_since, shown_time
from nbstream.store import ledger, remembered
from nbstream.store.connection import Connection
from nbstream.store.failed import Failures
from nbstream.store.ledger import Entry
from nbstream.store.models import Model


@dataclass(frozen=True)
class Wanted:
    """A text must meet every condition that is given."""

    label: str = ""
    tags: dict[str, str] = field(default_factory=dict)
    by: str = ""
    since: float = 0

    @classmethod
    def of(cls, label: Any = None, tag: Any = None, by: Any = None, since: Any = None) -> Self:
        """A condition that is given empty is refused, since it would match every text."""
        made = cls(
            label_key(clean_label(label) or ""),
            clean_tags(tag) or {},
            short_string(by, "`by`"),
            clean_since(since),
        )
        for name, given, cleaned in (
            ("label", label, made.label),
            ("`by`", by, made.by),
            ("time", since, made.since),
        ):
            if given is not None and not cleaned:
                raise InputError(f"the {name} is empty")
        if tag is not None and (not tag or len(made.tags) < len(tag)):
            raise InputError("a tag needs a name and a value")
        return made

    def has_tags(self, notes: Notes) -> bool:
        return self.tags.items() <= (notes.tags or {}).items()

    def has_label(self, label: str) -> bool:
        return not self.label or self.label in labels_in(label_key(label))

    def matches(self, entry: Entry) -> bool:
        return (
            self.has_label(entry.label)
            and self.has_tags(entry.notes)
            and self.by in ("", entry.notes.by)
        )


def entries(
    connection: Connection, model: Model, ids: Sequence[str] | None = None
) -> Iterator[tuple[str, Entry]]:
    """Those with these ids, or all. One can come twice."""
    pages: Iterable[dict[str, Entry]] = (
        ledger.pages(connection, model.generation)
        if ids is None
        else [ledger.entries(connection, model.generation, ids)]
    )
    return (item for page in pages for item in page.items())


def labelled_by(connection: Connection, model: Model, wanted: Wanted) -> list[str]:
    """The ids of the texts to which `by` has given a label `since` then, even if another has
    overwritten it.
    """
    found = (
        identifier
        for identifier, entry in entries(connection, model)
        if any(own.notes.by == wanted.by and own.at >= wanted.since for own in entry.labellings())
    )
    return list(dict.fromkeys(found))


def every_copy(connection: Connection, model: Model, wanted: Wanted) -> list[str]:
    """The ids of the texts that are learned, remembered or failed with this label and these tags."""
    found = []
    # A label moves a text from the remembered ones into the ledger, so reading in this order misses none.
    if not wanted.label:
        found += [
            i for i, own in remembered.every(connection, model.name) if wanted.has_tags(own.notes)
        ]
    for row in filter(None, (failed.row() for failed in Failures(connection, model.name).rows)):
        if wanted.has_label(row.label or "") and wanted.has_tags(row.notes):
            found.append(row.id or text_id(row.text or ""))
    for identifier, entry in entries(connection, model):
        if wanted.has_label(entry.label) and any(
            wanted.has_tags(own.notes) for own in entry.labellings()
        ):
            found.append(identifier)
    return list(dict.fromkeys(found))


def shown(identifier: str, entry: Entry, names: Mapping[str, str]) -> LearnedText:
    written = entry.notes.time or entry.labellings()[0].at
    return LearnedText(
        id=identifier,
        text=entry.text,
        **label_fields(respelled(entry.label, names)),
        by=entry.notes.by or None,
        tags=entry.notes.tags or {},
        time=shown_time(written) if written else None,
        labelled=shown_time(entry.at) if entry.at else None,
        version=text_id(entry.text),
    )
