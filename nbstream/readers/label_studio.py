"""Label Studio's tasks and annotations, as its exports, webhooks and prediction requests hold them."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple
from xml.etree import ElementTree

from nbstream.core.errors import Failure, InputError
from nbstream.core.labels import Labels, as_given, clean_label
from nbstream.core.rows import Row, clean_id
from nbstream.readers import fields
from nbstream.readers.headers import Cells, Header
from nbstream.readers.json_records import Record
from nbstream.readers.objects import dig, object_rows
from nbstream.readers.options import Options

#: The tasks of an export, each with its annotations' labels, oldest first.
Notes = dict[str, dict[str, str]]

_OWN_FIELDS = {
    "id",
    "annotation_id",
    "annotator",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
}


class Config(NamedTuple):
    """A project's choice over a text: the two tags' names, the data key, and the choices."""

    from_name: str | None = None
    to_name: str | None = None
    key: str | None = None
    choices: tuple[str, ...] = ()
    is_multiple: bool = False


def parse_config(markup: Any) -> Config:
    """An empty config if the labelling interface has no choices over a text."""
    try:
        if not isinstance(markup, str) or "<!ENTITY" in markup:
            return Config()
        view = ElementTree.fromstring(markup)
    except (ElementTree.ParseError, ValueError):
        return Config()
    texts = {
        tag.get("name"): tag.get("value", "") for tag in view.iter() if tag.tag.endswith("Text")
    }
    for tag in view.iter("Choices"):
        if (value := texts.get(tag.get("toName"), "")).startswith("$"):
            choices = (c.get("alias") or c.get("value", "") for c in tag.iter("Choice"))
            return Config(
                tag.get("name"),
                tag.get("toName"),
                value[1:],
                tuple(choices),
                tag.get("choice") == "multiple",
            )
    return Config()


def task_id(number: Any) -> str:
    """One id per task, the same from a webhook, an export and a prediction."""
    if (cleaned := clean_id(number)) is None:
        raise InputError("the task has no id")
    return f"label-studio:{cleaned}"


def task_text(task: Any, key: str | None) -> Any:
    data = dig(task, "data")
    if not isinstance(data, dict):
        raise InputError("the task has no data")
    if key and (text := dig(data, key.removeprefix("data."))) is not None:
        return text
    names = [name for name, value in data.items() if isinstance(value, str)]
    if len(names) == 1 and (not key or names == ["$undefined$"]):
        return data[names[0]]
    return data[names[fields.choose(names, "text", key, required=True, noun="field") or 0]]


def annotation_label(
    annotation: Any, from_name: str | None, *, is_multiple: bool = False
) -> str | None:
    """None for an annotation that was cancelled, or chose nothing where one choice is due."""
    results = dig(annotation, "result")
    if dig(annotation, "was_cancelled") or not isinstance(results, list):
        return None
    own = [r for r in results if from_name is None or dig(r, "from_name") in (from_name, None)]
    chosen = (dig(result, "value.choices") for result in own)
    labels = [choice for choices in chosen if isinstance(choices, list) for choice in choices]
    return clean_label(Labels(labels) if is_multiple else labels)


def is_flat_export(names: Collection[str]) -> bool:
    """Whether these are the fields of the CSV or JSON-MIN export, which have a row per annotation."""
    return "id" in names and "annotation_id" in names


def is_task(record: Any) -> bool:
    """Whether a record comes from the JSON or the JSON-MIN export."""
    return isinstance(record, dict) and (
        record.keys() >= {"id", "data", "annotations"} or is_flat_export(record)
    )


def oldest_first(annotations: Iterable[Any], id_field: str = "id") -> list[Any]:
    def age(annotation: Any) -> tuple[str, int]:
        number = str(dig(annotation, id_field))
        return str(dig(annotation, "updated_at") or ""), int(number) if number.isdecimal() else 0

    return sorted(annotations, key=age)


def _by_task(records: Iterable[Record]) -> Iterator[Record]:
    """Gather the neighbouring rows of a flat export that are one task's."""
    for _, group in groupby(records, lambda each: dig(each[1], "id") or each[0]):
        places, own = zip(*group, strict=True)
        yield places[0], list(own) if isinstance(own[0], dict) and "data" not in own[0] else own[-1]


class _Export:
    """The shape of a task, whose latest annotation teaches."""

    def __init__(self, options: Options, notes: Notes) -> None:
        self._options, self._notes = options, notes

    def __call__(self, task: Any) -> list[dict[str, Any]]:
        options = self._options
        if isinstance(task, list):
            text, annotations = self._flat(task)
            task = task[0]
        else:
            text = task_text(task, options.text_field)
            listed = oldest_first(dig(task, "annotations") or [])
            annotations = [
                (dig(own, "id"), annotation_label(own, options.label_field)) for own in listed
            ]
        identifier = task_id(dig(task, "id"))
        own = self._notes[identifier] = {
            str(number): chosen for number, chosen in annotations if chosen
        }
        label = next(reversed(own.values()), None)
        return [{"id": identifier, "text": text, "label": as_given(label), "fields": task}]

    def _flat(self, rows: list[Any]) -> tuple[Any, list[tuple[Any, str | None]]]:
        options = self._options
        names = [name for name in rows[0] if name not in _OWN_FIELDS]
        text = names.pop(
            fields.choose(names, "text", options.text_field, required=True, noun="field") or 0
        )
        if options.labels == "ignored" or not names:
            return rows[0][text], []
        is_obvious = len(names) == 1 and not options.label_field
        at = (
            0
            if is_obvious
            else fields.choose(names, "label", options.label_field, required=True, noun="field")
        )
        chosen = (
            (row["annotation_id"], row.get(names[at or 0]))
            for row in oldest_first(rows, "annotation_id")
        )
        return rows[0][text], [
            (number, clean_label(dig(value, "choices", value))) for number, value in chosen
        ]


def export_rows(
    source: str, records: Iterable[Record], options: Options, notes: Notes
) -> Iterator[Row | Failure]:
    options.say("an export of Label Studio")
    return object_rows(source, _by_task(records), _Export(options, notes), options)


def table_rows(
    source: str, header: Header, table: Iterable[Cells], options: Options, notes: Notes
) -> Iterator[Row | Failure]:
    records = (
        (
            line,
            InputError(cells)
            if isinstance(cells, str)
            else dict(zip(header.names, cells, strict=False)),
        )
        for line, cells in table
        if line > header.line and any(cells)
    )
    return export_rows(source, records, options, notes)
