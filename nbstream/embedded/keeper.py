"""The keeper process: `python -m nbstream.embedded.keeper FOLDER`, holding the `keeper` lock."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from nbstream.core.errors import NbstreamError, UnavailableError
from nbstream.embedded import server
from nbstream.embedded.folder import Folder

_TICK_SECONDS = 0.02
_STUCK_SECONDS = 300


class Keeper:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._server: subprocess.Popen[bytes] | None = None
        self._supervisor: subprocess.Popen[bytes] | None = None
        self._has_socket = False
        self._told_to_stop = False
        self._progress: tuple[object, float] = None, 0.0

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_told_to_stop", True))
        synced_at, clients = 0.0, None
        try:
            while not self._told_to_stop and self._folder.data.exists():
                self._tend()
                if time.monotonic() - synced_at >= 1:
                    server.sync(self._folder)
                    synced_at = time.monotonic()
                # Once this lock is ours, a new client waits until everything has stopped.
                if clients := self._folder.lock("clients"):
                    if self._is_done():
                        break
                    clients.close()
                time.sleep(_TICK_SECONDS)
        finally:
            self._stop_worker()
            self._stop_server()

    def _tend(self) -> None:
        if self._server and self._server.poll() == 1:
            raise UnavailableError("the server gave up")
        if lock := self._folder.lock("server"):
            with lock:
                self._server = server.start(self._folder, lock)
        self._restart_without_socket()
        if self._folder.is_held("workers"):
            self._stop_worker()
        elif not self._supervisor or self._supervisor.poll() is not None:
            given = {
                "NBSTREAM_REDIS_URL": self._folder.url,
                "NBSTREAM_SUPERVISOR": str(os.getpid()),
            }
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", "-m", "nbstream.worker"], env=os.environ | given
            )

    def _restart_without_socket(self) -> None:
        """If the socket's file has been deleted, nobody can reach the server until it starts again."""
        had_socket = self._has_socket
        self._has_socket = self._folder.socket.exists()
        if had_socket and not self._has_socket and self._server:
            self._server.terminate()

    def _stop_worker(self) -> None:
        if self._supervisor:
            self._supervisor.terminate()
            self._supervisor.wait()
            self._supervisor = None

    def _is_done(self) -> bool:
        # These imports are late so that the server and the worker start first.
        from nbstream.store import workers
        from nbstream.store.connection import Connection
        from nbstream.store.errors import RedisError

        with suppress(RedisError), Connection(self._folder.url) as connection:
            if (steps := workers.steps_done(connection)) != self._progress[0]:
                self._progress = steps, time.monotonic()
            stuck = time.monotonic() - self._progress[1] > _STUCK_SECONDS
            return stuck or not workers.has_work(connection)
        return False

    def _stop_server(self) -> None:
        from nbstream.store import workers
        from nbstream.store.connection import Connection
        from nbstream.store.errors import RedisError
        from nbstream.store.server import compact, shut_down

        # The server may be one that a killed keeper left, so it is asked before it is signalled.
        with suppress(RedisError), Connection(self._folder.url) as connection:
            with suppress(RedisError):
                while workers.sweep(connection).has_more:
                    pass
                compact(connection)
            shut_down(connection)
        if self._server:
            self._server.terminate()
            self._server.wait()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s keeper %(message)s")
    try:
        Keeper(Folder(sys.argv[1])).run()
    except NbstreamError as error:
        sys.exit(str(error))
