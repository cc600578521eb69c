"""A client's part in the embedded server: join it, starting it if need be, and leave it."""

import os
import subprocess
import sys
import threading
import time

from nbstream.core.errors import UnavailableError
from nbstream.embedded.folder import Folder

_LONGEST_GOODBYE_SECONDS = 20
_START_SECONDS = 10


class Membership:
    """With `brings_workers`, the keeper runs no worker of its own while this lasts."""

    def __init__(
        self, data_dir: str | os.PathLike[str] | None = None, *, brings_workers: bool = False
    ) -> None:
        self.folder = Folder(data_dir)
        self._keeper: subprocess.Popen[bytes] | None = None
        self._locks = [self.folder.lock("clients", shared=True)]
        if brings_workers:
            self._locks.append(self.folder.lock("workers", shared=True))
        self.revive()

    def revive(self) -> None:
        """Start a keeper unless one is running."""
        if self._keeper and (self._keeper.returncode or 0) > 0:
            said = self.folder.log.read_text(errors="replace").strip().splitlines()[-3:]
            self._keeper = None
            raise UnavailableError(
                f"the embedded server did not start; {self.folder.log} ends: {' | '.join(said)}"
            )
        if self._locks and (lock := self.folder.lock("keeper")):
            with lock, self.folder.log.open("wb") as log:
                self._keeper = subprocess.Popen(
                    [sys.executable, "-P", "-m", "nbstream.embedded.keeper", self.folder.path],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )
            threading.Thread(target=self._keeper.wait, daemon=True).start()

    def wait_until_up(self, timeout: float) -> None:
        """A server that is loading its data, or a keeper that is starting, gets longer than `timeout`."""
        silent_since = time.monotonic()
        while not (answer := self.folder.ping()).startswith(b"+PONG"):
            if answer.startswith(b"-LOADING"):
                silent_since = time.monotonic()
            elif answer:
                raise UnavailableError(
                    f"the embedded server answered: {answer[1:].decode(errors='replace').strip()}"
                )
            elif time.monotonic() - silent_since > max(timeout, _START_SECONDS):
                raise UnavailableError(
                    f"the embedded server does not answer on {self.folder.socket}; see {self.folder.log}"
                )
            time.sleep(0.005)
            self.revive()

    def leave(self, *, wait: bool) -> None:
        """With `wait`, the last client to leave returns once everything has stopped."""
        locks, self._locks = self._locks, []
        for lock in filter(None, locks):
            lock.close()
        deadline = time.monotonic() + _LONGEST_GOODBYE_SECONDS
        while wait and locks and time.monotonic() < deadline:
            if not self.folder.is_held("keeper") or self.folder.has_clients():
                return
            time.sleep(0.005)
