"""Label Studio's tasks and annotations, as its exports, webhooks and prediction requests hold them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from nbstream.core.errors import InputError
from nbstream.core.labels import clean_label
from nbstream.core.rows import clean_id
from nbstream.readers import fields
from nbstream.readers.objects import Objects, Shape, dig
from nbstream.readers.options import Options


class Config(NamedTuple):
    """A project's single choice over a text: the two tags' names, the data key, and the choices."""

    from_name: str | None = None
    to_name: str | None = None
    key: str | None = None
    choices: tuple[str, ...] = ()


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
            return Config(tag.get("name"), tag.get("toName"), value[1:], tuple(choices))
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


def annotation_label(annotation: Any, from_name: str | None) -> str | None:
    """None for an annotation that was cancelled or chose nothing."""
    results = dig(annotation, "result")
    if dig(annotation, "was_cancelled") or not isinstance(results, list):
        return None
    own = [r for r in results if from_name is None or dig(r, "from_name") in (from_name, None)]
    chosen = (dig(result, "value.choices") for result in own)
    return clean_label(
        [choice for choices in chosen if isinstance(choices, list) for choice in choices]
    )


def is_task(record: Any) -> bool:
    """Whether a record comes from the JSON or the JSON-MIN export."""
    return isinstance(record, dict) and (
        record.keys() >= {"id", "data", "annotations"} or record.keys() >= {"id", "annotation_id"}
    )


def export_shape(options: Options, on_annotation: Callable[[str, str, str], None]) -> Shape:
    """A task's latest annotation teaches. `on_annotation` hears (task, annotation, label) of each."""
    flat = Objects(options)

    def rows(task: Any) -> Iterator[dict[str, Any]]:
        identifier, label = task_id(dig(task, "id")), None
        annotations = dig(task, "annotations")
        if not isinstance(annotations, list):
            yield from ({**row, "id": identifier} for row in flat(task))
            return
        for annotation in sorted(annotations, key=lambda each: str(dig(each, "updated_at", ""))):
            if chosen := annotation_label(annotation, options.label_field):
                label = chosen
                on_annotation(identifier, str(dig(annotation, "id")), label)
        yield {"id": identifier, "text": task_text(task, options.text_field), "label": label}

    return rows
