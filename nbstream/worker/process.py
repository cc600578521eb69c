"""One worker process, as the supervisor starts it: `python -m nbstream.worker.process NAME [--burst]`."""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nbstream.worker.rq_worker import Worker

logger = logging.getLogger("nbstream.worker")

_PULSE_SECONDS = 0.5


class Process:
    """It writes an empty line to the pipe `pulse` while it makes progress, and why if it cannot start."""

    def __init__(self, name: str, *, burst: bool) -> None:
        self._name, self._burst = name, burst
        self._url = os.environ["NBSTREAM_REDIS_URL"]
        self._supervisor = int(os.environ["NBSTREAM_SUPERVISOR"])
        self._pipe, self._pulsed_at = int(os.environ["NBSTREAM_PULSE"]), 0.0
        self._worker: Worker | None = None

    def main(self) -> None:
        hooks = {"on_failure": self._end_if_unwanted, "on_attempt": self._pulse}
        try:  # The imports are here so that the supervisor hears of one that fails.
            from nbstream.store import keys, workers
            from nbstream.store.connection import Connection
            from nbstream.store.errors import RedisError, reason_of, without_secrets
            from nbstream.worker.rq_worker import Worker
            from nbstream.worker.service import RETRY_SECONDS, Service

            service = Service(self._url, self._name, keys.QUEUES, self._is_stopping, **hooks)
            service.chores.on_beat = self._on_beat
            service.start()
        except Exception as error:
            self._tell(f"{type(error).__name__}: {error}".splitlines()[0][:300])
            raise
        connection = Connection(self._url, RETRY_SECONDS, **hooks)
        is_done = (lambda: not workers.has_work(connection)) if self._burst else None
        while not self._is_stopping():
            try:
                self._worker = Worker(connection, self._name, is_done)
                self._worker.serve()
            except RedisError as error:
                logger.warning("Waiting for %s: %s", without_secrets(self._url), reason_of(error))
                time.sleep(1)
        service.leave()

    def _is_stopping(self) -> bool:
        return bool(self._worker and self._worker.is_stopping)

    def _tell(self, line: str) -> None:
        with suppress(OSError):  # The supervisor has gone, or is not reading.
            os.write(self._pipe, f"{line}\n".encode())

    def _pulse(self) -> None:
        """Every piece of a worker's work soon asks Redis something, so that counts as progress.

        Other threads go on asking while the work is stuck, so only those that run the engine count.
        """
        is_working = self._worker and threading.current_thread().name in ("MainThread", "tending")
        if is_working and time.monotonic() - self._pulsed_at > _PULSE_SECONDS:
            self._pulsed_at = time.monotonic()
            self._tell("")

    def _end_if_unwanted(self) -> None:
        """Redis is away, so there is nothing to finish: the lease will bring the batch back."""
        if os.getppid() != self._supervisor or self._is_stopping():
            os._exit(0)

    def _on_beat(self) -> None:
        if os.getppid() != self._supervisor:
            os.kill(os.getpid(), signal.SIGTERM)
        if self._worker:
            self._worker.stay_listed()


def main() -> None:
    name = sys.argv[1]
    logging.basicConfig(level=logging.INFO, format=f"%(asctime)s {name} %(message)s")
    for chatty in ("rq", "rq.worker"):  # RQ gives the second a level of its own, unless it has one.
        logging.getLogger(chatty).setLevel(logging.WARNING)
    Process(name, burst="--burst" in sys.argv).main()
    # Tearing down Numba takes a tenth of a second, which every short command would wait for.
    os._exit(0)


if __name__ == "__main__":
    main()
