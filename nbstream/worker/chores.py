"""What a worker does in the background: beat, sweep, and empty the inboxes."""

import time
from collections.abc import Callable
from threading import Event, Thread

from nbstream.engine.steps import INTERRUPTIONS, log_error
from nbstream.store import backlog, models, scripts
from nbstream.store.connection import Redis
from nbstream.worker.inbox import Inbox

_BEAT_SECONDS = 1.0
_INBOX_SECONDS = 0.05


class Chores(Thread):
    """Also calls `on_beat` with each heartbeat."""

    def __init__(self, connection: Redis, worker: str, on_beat: Callable[[], None]) -> None:
        super().__init__(name="chores", daemon=True)
        self._connection, self._worker, self._on_beat = connection, worker, on_beat
        self._inboxes: dict[str, Inbox] = {}
        self._cursor = 0
        self._next_beat = 0.0
        self._ended = Event()

    def end(self) -> None:
        self._ended.set()
        self.join(1)

    def run(self) -> None:
        busy = True
        while not self._ended.wait(0 if busy else _INBOX_SECONDS):
            busy = False
            try:
                if time.monotonic() >= self._next_beat:
                    self._beat()
                busy = self._take_inboxes()
            except INTERRUPTIONS:
                continue  # the main thread reports it
            except Exception as error:  # noqa: BLE001  # without this thread the worker counts as dead
                log_error("a chore failed", error)
                self._ended.wait(_BEAT_SECONDS)

    def _beat(self) -> None:
        self._next_beat = time.monotonic() + _BEAT_SECONDS
        self._on_beat()
        scripts.run(self._connection, "sweep", self._worker)
        # A model that does not exist yet can have an inbox, which only a scan finds.
        self._cursor, found = backlog.inboxes(self._connection, self._cursor)
        self._inboxes = {
            name: self._inboxes.get(name) or Inbox(self._connection, name)
            for name in {*found, *models.names(self._connection)}
        }

    def _take_inboxes(self) -> bool:
        took = False
        for name in backlog.filled(self._connection, list(self._inboxes)):
            try:
                took |= self._inboxes[name].take()
            except INTERRUPTIONS:
                raise
            except Exception as error:  # noqa: BLE001  # the other inboxes go on; the next beat retries
                log_error(f"the inbox of model {name} could not be read", error)
                del self._inboxes[name]
        return took
