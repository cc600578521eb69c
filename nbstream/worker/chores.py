"""What a worker does in the background: beat, sweep, and empty the inboxes."""

import time
from collections.abc import Callable
from threading import Event, Thread

from nbstream.engine.steps import is_interruption, log_error
from nbstream.store import inboxes, migrations, models, workers
from nbstream.store.connection import Connection
from nbstream.worker.inbox import Inbox

_BEAT_SECONDS = 1.0
_INBOX_SECONDS, _QUIET_INBOX_SECONDS, _QUIET_AFTER_SECONDS = 0.05, 0.2, 10


class Chores(Thread):
    """`generations` holds those that served a model at the last beat. `on_beat` is called with each."""

    def __init__(self, connection: Connection, worker: str) -> None:
        super().__init__(name="chores", daemon=True)
        self._connection, self._worker = connection, worker
        self.on_beat: Callable[[], None] = lambda: None
        self.generations: set[str] = set()
        self.ended = Event()
        self._unread_logs: set[str] = set()
        self._inboxes: dict[str, Inbox] = {}
        self._names: list[str] = []
        self._cursor = 0
        self._next_beat = self._taken_at = 0.0

    def end(self) -> None:
        self.ended.set()
        self.join(1)

    def take_unread_logs(self) -> set[str]:
        """The generations whose log had entries at the last beat, unless they have been taken since."""
        taken, self._unread_logs = self._unread_logs, set()
        return taken

    def run(self) -> None:
        pause = 0.0
        while not self.ended.wait(pause):
            is_quiet = time.monotonic() - self._taken_at > _QUIET_AFTER_SECONDS
            pause = _QUIET_INBOX_SECONDS if is_quiet else _INBOX_SECONDS
            try:
                if time.monotonic() >= self._next_beat:
                    self._beat()
                if self._take_inboxes():
                    pause, self._taken_at = 0, time.monotonic()
            except Exception as error:  # noqa: BLE001  # Without this thread, the worker counts as dead.
                log_error("a chore failed", error)
                pause = _INBOX_SECONDS if is_interruption(error) else _BEAT_SECONDS

    def _beat(self) -> None:
        self._next_beat = time.monotonic() + _BEAT_SECONDS
        migrations.upgrade(self._connection)
        swept = workers.sweep(self._connection, self._worker)
        if swept.has_more:
            self._next_beat = time.monotonic()
        serving = models.generations(self._connection)
        self.generations = set(serving.values())
        self._unread_logs = set(swept.unread_logs)
        # A model that does not exist yet can have an inbox, which only a scan finds.
        self._cursor, found = inboxes.scan(self._connection, self._cursor)
        self._names = list({*found, *serving})
        self._inboxes = {name: self._inboxes[name] for name in self._inboxes.keys() & self._names}
        self.on_beat()

    def _take_inboxes(self) -> bool:
        took = False
        for name in inboxes.filled(self._connection, self._names):
            try:
                took |= self._inboxes.setdefault(name, Inbox(self._connection, name)).take()
            except Exception as error:
                if is_interruption(error):
                    raise
                log_error(f"the inbox of model {name} could not be read", error)
                # The other inboxes go on, and the next beat tries it again.
                self._names.remove(name)
        return took
