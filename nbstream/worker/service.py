"""What a worker process keeps between its jobs: its replicas, and the threads that do its chores."""

import atexit
import gc
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, ClassVar, Self

from rq import Worker

from nbstream.core import defaults
from nbstream.core.errors import COMPILING
from nbstream.core.rows import QueueName
from nbstream.engine.runner import Runner
from nbstream.engine.steps import is_interruption, log_error
from nbstream.engine.warm_up import warm_up
from nbstream.store import keys, pools, workers
from nbstream.store.connection import Connection
from nbstream.store.errors import RedisError, reason_of
from nbstream.store.lease import SuspendedError
from nbstream.worker.chores import Chores

logger = logging.getLogger(__name__)

RETRY_SECONDS = 10
_JOB_SECONDS = 2  # RQ stops a worker, or turns to other queues, only between jobs.
_LISTEN_SECONDS = 0.2
_TEND_SECONDS = 0.25
_RELEASE_SECONDS = 3


class JobError(Exception):
    """Stands for what made a job fail. RQ logs and stores a job's error, which must not quote a text."""


class Service:
    """`should_stop` is asked between batches. `hooks` are the `Connection`'s callbacks."""

    running: ClassVar["Service | None"] = None

    def __init__(
        self,
        server: str | pools.PoolMaker,
        name: str,
        queues: Sequence[QueueName],
        should_stop: Callable[[], bool] = lambda: False,
        **hooks: Callable[[], None],
    ) -> None:
        self._name, self._should_stop = name, should_stop
        # The engine has a connection to itself, so that after a failover it cannot read from two servers.
        self._connection = Connection(server, RETRY_SECONDS, **hooks)
        budget = int(float(os.environ.get("NBSTREAM_WORKER_MB") or defaults.WORKER_MB) * 2**20)
        self._runner = Runner(self._connection, name, queues, budget)
        self._engine_lock = threading.Lock()
        self.chores = Chores(Connection(server, RETRY_SECONDS), name)
        self._tended_at = self._released_at = 0.0

    @classmethod
    def for_job(cls, job: Any, queue: QueueName) -> Self:
        """Start in a worker that `rq worker` runs, for those of nbstream's queues that it listens to."""
        key = Worker.redis_worker_namespace_prefix + str(job.worker_name)
        worker = Worker.find_by_key(key, connection=job.connection, serializer=job.serializer)
        listened = worker.queue_names() if worker else []
        queues = [own for own in keys.QUEUES if own == queue or keys.rq_queue_name(own) in listened]
        service = cls(pools.like(job.connection), f"{job.worker_name}-{os.getpid()}", queues)
        service.start()
        atexit.register(service.leave)
        return service

    def start(self) -> None:
        Service.running = self
        self.chores.start()
        warm_up(self._on_compile)
        gc.freeze()  # Collections then skip Numba's hundreds of thousands of objects.
        with suppress(RedisError):
            workers.note_compiling(self._connection, is_compiling=False)
        self._tended_at = time.monotonic()
        threading.Thread(target=self._tend_when_idle, name="tending", daemon=True).start()

    def leave(self) -> None:
        self.chores.end()
        with suppress(RedisError):
            workers.leave(self._connection, self._name)

    def serve(self) -> int:
        """The work of one job: do batches until none has come for a moment, or its time is up."""
        with self._engine_lock:
            try:
                return self._do_batches()
            except Exception as error:  # noqa: BLE001  # It is raised again without its message.
                log_error("a job failed", error)
                with suppress(RedisError):
                    workers.end_job(self._connection, self._name, failed=not is_interruption(error))
                time.sleep(0.5)
                raise JobError(reason_of(error)) from None

    def _do_batches(self) -> int:
        done, deadline, is_idle = 0, time.monotonic() + _JOB_SECONDS, False
        with suppress(SuspendedError):
            while not (is_idle or self._should_stop() or time.monotonic() > deadline):
                if self._runner.run_next():
                    done += 1
                    self._tend()
                else:
                    is_idle = not workers.await_bell(self._connection, self._name, _LISTEN_SECONDS)
        workers.end_job(self._connection, self._name, leaves_work=not is_idle)
        return done

    def _tend(self) -> None:
        if time.monotonic() - self._tended_at > _TEND_SECONDS:
            self._runner.tend(self.chores.take_unread_logs(), self.chores.generations)
            # A short command should not wait for this at the start, nor the first Chinese text later.
            import_module("rjieba")
            self._tended_at = time.monotonic()

    def _tend_when_idle(self) -> None:
        while not self.chores.ended.wait(_TEND_SECONDS):
            if not self._engine_lock.acquire(blocking=False):
                continue
            try:
                self._tend()
                # After a failover, an idle worker can seem to hold a batch that it has finished.
                if time.monotonic() - self._released_at > _RELEASE_SECONDS:
                    workers.end_job(self._connection, self._name)
                    self._released_at = time.monotonic()
            except Exception as error:  # noqa: BLE001  # The next round tries again.
                if not is_interruption(error):
                    log_error("tending the replicas failed", error)
            finally:
                self._engine_lock.release()

    def _on_compile(self) -> None:
        logger.info(COMPILING)
        with suppress(RedisError):
            workers.note_compiling(self._connection, is_compiling=True)
