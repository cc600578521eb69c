"""Which annotations each task of a labelling tool has, since a deletion names only the annotation."""

import json
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from nbstream.store import keys
from nbstream.store.connection import Connection
from nbstream.store.hashes import lookup
from nbstream.store.scripts import Script

_lock = Script("lock_annotations")
_save = Script("save_annotations")


class Annotations:
    """The part of the stored annotations that one event touches."""

    def __init__(self, connection: Connection, model: str) -> None:
        self._connection, self._key = connection, keys.annotations(model)
        self._tasks: dict[str, dict[str, str]] = {}
        self._dropped: set[str] = set()

    def load(self, tasks: Iterable[str]) -> None:
        wanted = [task for task in tasks if task not in self._tasks]
        stored = lookup(self._connection, self._key, wanted)
        self._tasks |= {task: json.loads(stored.get(task, b"{}")) for task in wanted}

    def of(self, task: str) -> dict[str, str]:
        """A task's annotations with their labels, oldest first."""
        self.load([task])
        return self._tasks[task]

    def put(self, task: str, annotation: str, label: str) -> None:
        self.of(task).pop(annotation, None)
        self.of(task)[annotation] = label

    def remove(self, annotation: str) -> str | None:
        """Give the task that had the annotation, if it is known."""
        if (stored := self._connection.redis.hget(self._key, f"annotation:{annotation}")) is None:
            return None
        self.of(task := str(stored.decode())).pop(annotation, None)
        self._dropped.add(annotation)
        return task

    def remove_task(self, task: str) -> None:
        self._dropped.update(self.of(task))
        self.of(task).clear()

    def _changes(self) -> dict[str, str]:
        """The fields' new values, which are empty for those to delete."""
        changes = {f"annotation:{annotation}": "" for annotation in self._dropped}
        for task, own in self._tasks.items():
            changes |= {task: json.dumps(own) if own else ""} | {
                f"annotation:{a}": task for a in own
            }
        return changes


@contextmanager
def editing(connection: Connection, model: str) -> Iterator[Annotations]:
    """Other processes wait meanwhile. The changes are saved in one step if the block succeeds."""
    token, changes = secrets.token_hex(8), {}
    while not _lock(connection, model, token):
        time.sleep(0.005)
    try:
        yield (known := Annotations(connection, model))
        changes = known._changes()
    finally:
        _save(connection, model, token, *(part for change in changes.items() for part in change))
