"""The keeper process: `python -m nbstream.embedded.keeper FOLDER`, holding the `keeper` lock."""

import logging
import signal
import subprocess
import sys
import time
from contextlib import suppress

from nbstream.embedded import server
from nbstream.embedded.folder import Folder
from nbstream.errors import NbstreamError, UnavailableError
from nbstream.worker.supervisor import Supervisor

_TICK_SECONDS = 0.02
_STUCK_SECONDS = 300


class Keeper:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._server: subprocess.Popen[bytes] | None = None
        self._workers = Supervisor(folder.url, 1)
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
            self._workers.stop()
            self._stop_server()

    def _tend(self) -> None:
        if self._server and self._server.poll() == 1:
            raise UnavailableError("the server gave up")
        if lock := self._folder.lock("server"):
            with lock:
                self._server = server.start(self._folder, lock)
        if self._folder.is_held("workers"):
            self._workers.stop()
        else:
            self._workers.tend()

    def _is_done(self) -> bool:
        # Imported late, so that the server and the worker start first.
        from redis import RedisError

        from nbstream.store import backlog, keys
        from nbstream.store.connection import open_connection

        with suppress(RedisError), open_connection(self._folder.url) as connection:
            if (steps := connection.hgetall(keys.totals())) != self._progress[0]:
                self._progress = steps, time.monotonic()
            stuck = time.monotonic() - self._progress[1] > _STUCK_SECONDS
            return stuck or not backlog.has_work(connection)
        return False

    def _stop_server(self) -> None:
        from redis import RedisError

        from nbstream.store.connection import open_connection

        # The server may be one that a killed keeper left, so it is asked before it is signalled.
        with suppress(RedisError), open_connection(self._folder.url) as connection:
            server.compact(connection)
            connection.shutdown()
        if self._server:
            self._server.terminate()
            self._server.wait()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s keeper %(message)s")
    try:
        Keeper(Folder(sys.argv[1])).run()
    except NbstreamError as error:
        sys.exit(str(error))
