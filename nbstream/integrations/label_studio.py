"""Follow a Label Studio project: its annotations teach, correct and forget.

A deletion names only the annotation, so each annotation's task and label are kept. Where a task has
several, the latest teaches, and the one before takes over when that is deleted.
"""

import time
from typing import Any

from nbstream.client.api import Client
from nbstream.client.rows_client import Annotations
from nbstream.core.admission import teaches_nothing
from nbstream.core.errors import InputError
from nbstream.core.labels import as_given, label_key
from nbstream.core.notes import Notes
from nbstream.core.reports import FailedRow, PushReport
from nbstream.core.rows import Row, make_row
from nbstream.readers import label_studio
from nbstream.readers.objects import dig


def note_exported(client: Client, tasks: label_studio.Notes) -> None:
    """Keep an export's annotations, so that a later deletion is understood.

    A task that has lost its annotations without a word from Label Studio is forgotten.
    """
    names = list(tasks)
    for first in range(0, len(names), 1000):
        part = names[first : first + 1000]
        with client.annotations() as known:
            known.load(part)
            emptied = [task for task in part if known.of(task) and not tasks[task]]
            for task in part:
                known.remove_task(task)
                for annotation, label in tasks[task].items():
                    known.put(task, annotation, label)
        if emptied:
            client.forget(emptied)


def _removed(known: Annotations, annotation: str) -> list[Row]:
    """The row that undoes what an annotation taught, if it taught anything."""
    if (task := known.remove(annotation)) is None:
        return []
    label = next(reversed(known.of(task).values()), None)
    return [Row("label" if label else "forget", None, label, task)]


def _listed(event: Any, *names: str) -> list[Any]:
    value: Any = next((found for name in names if (found := dig(event, name))), [])
    return value if isinstance(value, list) else [value]


def _by(annotation: Any) -> Notes:
    user = dig(annotation, "completed_by.id", dig(annotation, "completed_by"))
    return Notes(f"label-studio:{user}" if isinstance(user, int) else "label-studio")


def _annotated(
    known: Annotations, annotation: Any, tasks: list[Any], config: label_studio.Config
) -> list[Row]:
    number = str(dig(annotation, "id"))
    if (
        label := label_studio.annotation_label(
            annotation, config.from_name, is_multiple=config.is_multiple
        )
    ) is None:
        return _removed(known, number)
    owner = dig(annotation, "task.id") or dig(annotation, "task")
    task = tasks[0] if len(tasks) == 1 else next((t for t in tasks if dig(t, "id") == owner), None)
    identifier = label_studio.task_id(dig(task, "id"))
    row = make_row(label_studio.task_text(task, config.key), as_given(label), identifier)
    row.notes = _by(annotation)
    if teaches_nothing(row):
        return []
    known.put(identifier, number, label)
    return [row]


def handle_webhook(client: Client, event: Any) -> PushReport:
    """Label Studio never retries, so no pressure refuses an event, and a bad one is kept as failed."""
    action = dig(event, "action")
    config = label_studio.parse_config(dig(event, "project.label_config"))
    annotations = _listed(event, "annotation", "annotations")
    tasks = _listed(event, "task", "tasks")
    rows: list[Row] = []
    unreadable: list[FailedRow] = []
    with client.annotations() as known:
        for item in tasks if action in ("TASKS_CREATED", "TASKS_DELETED") else annotations:
            try:
                if action == "TASKS_DELETED":
                    known.remove_task(task := label_studio.task_id(dig(item, "id", item)))
                    rows.append(Row("forget", None, None, task))
                elif action == "TASKS_CREATED" and dig(item, "total_annotations"):
                    raise InputError(
                        "it does not send an imported task's annotations; `nbstream learn` its export"
                    )
                elif action == "ANNOTATIONS_DELETED":
                    rows += _removed(known, str(dig(item, "id", item)))
                elif action in ("ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED"):
                    rows += _annotated(known, item, tasks, config)
            except InputError as error:
                reason = f"Label Studio's {action} for id {dig(item, 'id')!a}: {error}"
                number = time.time_ns() // 1000 + len(unreadable)
                unreadable.append(FailedRow.unreadable(number, reason))
        return client.push_unrepeatable(rows, unreadable)


def predict(client: Client, request: Any) -> list[dict[str, Any]]:
    """Pre-annotations for the tasks of a request to the ML backend."""
    config = label_studio.parse_config(dig(request, "label_config"))
    if config.key is None:
        raise InputError("the labelling interface needs a <Choices> tag over a <Text> tag")
    tasks = _listed(request, "tasks")
    texts = [label_studio.task_text(task, config.key) for task in tasks]
    ids = [label_studio.task_id(task["id"]) if dig(task, "id") else None for task in tasks]
    spelled = {label_key(choice): choice for choice in config.choices}
    answers = []
    for prediction in client.classify(texts, ids):
        given = (
            prediction.labels if config.is_multiple and prediction.labels else [prediction.label]
        )
        labels = [
            choice
            for label in given
            if label and (choice := spelled.get(label_key(label)) if spelled else label)
        ]
        chosen = {"from_name": config.from_name, "to_name": config.to_name, "type": "choices"}
        result = [{**chosen, "value": {"choices": labels}}] if labels else []
        answers.append({"result": result, "score": prediction.confidence if labels else 0})
    return answers
