"""One worker process, as the supervisor starts it: `python -m nbstream.worker NAME [--burst]`."""

import gc
import logging
import os
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module

from redis import RedisError

from nbstream.batches import COMPILING
from nbstream.engine.runner import Runner
from nbstream.engine.steps import INTERRUPTIONS, log_error
from nbstream.engine.warm_up import warm_up
from nbstream.store import backlog, keys, scripts
from nbstream.store.connection import open_connection, without_secrets
from nbstream.store.keys import Lane
from nbstream.worker.chores import Chores
from nbstream.worker.rq_worker import Worker

logger = logging.getLogger("nbstream.worker")

_PATIENCE_SECONDS = 10


class Process:
    def __init__(self, url: str, name: str, supervisor: int, *, burst: bool) -> None:
        self._url, self._name, self._supervisor, self._burst = url, name, supervisor, burst
        self._worker: Worker | None = None
        self._connection = open_connection(url, _PATIENCE_SECONDS, self._end_if_unwanted)
        self._runner = Runner(self._connection, name)

    def main(self) -> None:
        chores = Chores(self._connection, self._name, self._on_beat)
        chores.start()
        warm_up(self._on_compile)
        gc.freeze()  # collections then skip Numba's hundreds of thousands of objects
        while not (self._worker and self._worker.stopping):
            try:
                self._connection.delete(keys.compiling())
                for lane in keys.LANES:  # what was in hand when Redis was lost
                    scripts.run(self._connection, "release", self._name, lane)
                self._worker = Worker(self._connection, self._name, self._run, self._tend)
                self._worker.serve()
            except RedisError as error:
                logger.warning(
                    "Waiting for %s: %s", without_secrets(self._url), type(error).__name__
                )
                time.sleep(1)
        chores.end()
        scripts.run(self._connection, "leave", self._name, 0)

    def _run(self, lane: Lane) -> None:
        try:
            self._runner.run(lane)
        except INTERRUPTIONS:
            raise
        except Exception as error:  # noqa: BLE001  # RQ would log the message, which may quote a text
            log_error("a job failed", error)
            scripts.run(self._connection, "leave", self._name, 1)
            time.sleep(0.5)

    def _tend(self) -> None:
        self._runner.tend_replicas()
        # Not at the start, which a short command waits for, nor left to the first Chinese text.
        import_module("rjieba")
        if self._worker and self._burst and not backlog.has_work(self._connection):
            self._worker.stop_after_batch()

    def _on_beat(self) -> None:
        if os.getppid() != self._supervisor:
            os.kill(os.getpid(), signal.SIGTERM)
        if self._worker:
            self._worker.stay_listed()

    def _end_if_unwanted(self) -> None:
        """Redis is away, so there is nothing to finish: the lease will bring the batch back."""
        if os.getppid() != self._supervisor or (self._worker and self._worker.stopping):
            os._exit(0)

    def _on_compile(self) -> None:
        logger.info(COMPILING)
        with suppress(RedisError):
            self._connection.set(keys.compiling(), 1, ex=120)


def main() -> None:
    name = sys.argv[1]
    logging.basicConfig(level=logging.INFO, format=f"%(asctime)s {name} %(message)s")
    logging.getLogger("rq.worker").setLevel(logging.WARNING)
    supervisor = int(os.environ["NBSTREAM_SUPERVISOR"])
    Process(os.environ["NBSTREAM_REDIS_URL"], name, supervisor, burst="--burst" in sys.argv).main()
    # Tearing down Numba takes a tenth of a second, which every short command would wait for.
    os._exit(0)


if __name__ == "__main__":
    main()
