"""Follow a Label Studio project: its annotations teach, correct and forget.

A deletion names only the annotation, so each annotation's task and label are kept. Where a task has
several, the latest teaches, and the one before takes over when that is deleted.
"""

import json
import threading
import time
from collections.abc import Iterable
from typing import Any

from nbstream import sending
from nbstream.batches import Queues
from nbstream.errors import InputError
from nbstream.observer import Observer
from nbstream.readers import label_studio
from nbstream.readers.objects import dig
from nbstream.rows import Row, label_key, make_row
from nbstream.schema import FailedRow, PushReport
from nbstream.store import failed, keys
from nbstream.store.ledger import lookup

_one_event_at_a_time = threading.Lock()


class _Annotations:
    """The part of the stored annotations that one event touches. A task maps its own to labels."""

    def __init__(self, queues: Queues) -> None:
        self._connection, self._key = queues.connection, keys.annotations(queues.model)
        self._tasks: dict[str, dict[str, str]] = {}
        self._dropped: set[str] = set()

    def load(self, tasks: Iterable[str]) -> None:
        wanted = [task for task in tasks if task not in self._tasks]
        stored = lookup(self._connection, self._key, wanted)
        self._tasks |= {task: json.loads(stored.get(task, b"{}")) for task in wanted}

    def of(self, task: str) -> dict[str, str]:
        self.load([task])
        return self._tasks[task]

    def put(self, task: str, annotation: str, label: str) -> None:
        self.of(task).pop(annotation, None)
        self.of(task)[annotation] = label

    def remove(self, annotation: str) -> list[Row]:
        """The row that undoes what an annotation taught, if it taught anything."""
        if (stored := self._connection.hget(self._key, f"annotation:{annotation}")) is None:
            return []
        task = stored.decode()
        self.of(task).pop(annotation, None)
        self._dropped.add(annotation)
        return [Row(None, next(reversed(self.of(task).values()), None), task)]

    def remove_task(self, task: str) -> list[Row]:
        self._dropped.update(self.of(task))
        self.of(task).clear()
        return [Row(None, None, task)]

    def save(self) -> None:
        pipeline = self._connection.pipeline(transaction=False)
        for annotation in self._dropped:
            pipeline.hdel(self._key, f"annotation:{annotation}")
        for task, own in self._tasks.items():
            if own:
                owners = {f"annotation:{annotation}": task for annotation in own}
                pipeline.hset(self._key, mapping={task: json.dumps(own), **owners})
            else:
                pipeline.hdel(self._key, task)
        pipeline.execute()


def note_exported(queues: Queues, annotations: list[tuple[str, str, str]]) -> None:
    """Keep an export's (task, annotation, label), so that a later deletion is understood."""
    for first in range(0, len(annotations), 1000):
        known, part = _Annotations(queues), annotations[first : first + 1000]
        known.load(task for task, _, _ in part)
        for each in part:
            known.put(*each)
        known.save()


def _listed(event: Any, *names: str) -> list[Any]:
    value: Any = next((found for name in names if (found := dig(event, name))), [])
    return value if isinstance(value, list) else [value]


def _annotated(
    known: _Annotations, annotation: Any, tasks: list[Any], config: label_studio.Config
) -> list[Row]:
    number = str(dig(annotation, "id"))
    if (label := label_studio.annotation_label(annotation, config.from_name)) is None:
        return known.remove(number)
    owner = dig(annotation, "task.id") or dig(annotation, "task")
    task = tasks[0] if len(tasks) == 1 else next((t for t in tasks if dig(t, "id") == owner), None)
    identifier = label_studio.task_id(dig(task, "id"))
    row = make_row(label_studio.task_text(task, config.key), label, identifier)
    if row.is_blank:
        return []
    known.put(identifier, number, label)
    return [row]


def handle_webhook(queues: Queues, event: Any) -> PushReport:
    """Label Studio never retries, so no pressure refuses an event, and a bad one is kept as failed."""
    action, config = (
        dig(event, "action"),
        label_studio.parse_config(dig(event, "project.label_config")),
    )
    annotations, tasks = (
        _listed(event, "annotation", "annotations"),
        _listed(event, "task", "tasks"),
    )
    rows: list[Row] = []
    unreadable: list[FailedRow] = []
    with _one_event_at_a_time:
        known = _Annotations(queues)
        for item in tasks if action == "TASKS_DELETED" else annotations:
            try:
                if action == "TASKS_DELETED":
                    rows += known.remove_task(label_studio.task_id(dig(item, "id", item)))
                elif action == "ANNOTATIONS_DELETED":
                    rows += known.remove(str(dig(item, "id", item)))
                elif action in ("ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED"):
                    rows += _annotated(known, item, tasks, config)
            except InputError as error:
                reason = f"Label Studio's {action} for id {dig(item, 'id')!a}: {error}"
                number = time.time_ns() // 1000 + len(unreadable)
                unreadable.append(
                    FailedRow(number=number, action="unreadable", reason=reason, time=time.time())
                )
        report = sending.push(queues, rows, Observer(), urgent=True)
        known.save()
    failed.keep(queues.connection, queues.model, unreadable)
    return report


def predict(queues: Queues, request: Any) -> list[dict[str, Any]]:
    """Pre-annotations for the tasks of a request to the ML backend."""
    config = label_studio.parse_config(dig(request, "label_config"))
    if config.key is None:
        raise InputError("the labelling interface needs a <Choices> tag over a <Text> tag")
    tasks = _listed(request, "tasks")
    texts = [label_studio.task_text(task, config.key) for task in tasks]
    ids = [label_studio.task_id(task["id"]) if dig(task, "id") else None for task in tasks]
    spelled = {label_key(choice): choice for choice in config.choices}
    answers = []
    for prediction in sending.classify_columns(queues, texts, ids, explain=False):
        label = prediction.label and (
            spelled.get(label_key(prediction.label)) if spelled else prediction.label
        )
        chosen = {"from_name": config.from_name, "to_name": config.to_name, "type": "choices"}
        result = [{**chosen, "value": {"choices": [label]}}] if label else []
        answers.append({"result": result, "score": prediction.confidence if label else 0})
    return answers
