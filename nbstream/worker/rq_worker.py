"""All that adapts RQ.

An RQ job here carries no data: it tells a worker to do the oldest waiting batch of a lane. Leases
and the sweeper recover batches, so RQ's registries of started and failed jobs, whose recovery takes
minutes, are not used. Nor is anything that a job names ever imported or called.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from redis import OutOfMemoryError
from rq import Queue, SimpleWorker
from rq.exceptions import DeserializationError, StopRequested
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.worker import DequeueStrategy, WorkerStatus

from nbstream.store import keys
from nbstream.store.connection import Redis
from nbstream.store.keys import Lane
from nbstream.store.limits import LEASE_SECONDS

logger = logging.getLogger(__name__)

_IDLE_SECONDS = 0.25
_JOB_FUNCTIONS = {keys.rq_function(lane): lane for lane in keys.LANES}
#: At `maxmemory` Redis refuses RQ's bookkeeping, but the jobs must go on so that memory can be freed.
_if_room = suppress(OutOfMemoryError)


class Worker(SimpleWorker):
    """Calls `run` for each job, and `tend` between jobs, four times a second."""

    def __init__(
        self, connection: Redis, name: str, run: Callable[[Lane], None], tend: Callable[[], None]
    ) -> None:
        queues = [keys.rq_queue_name(lane) for lane in keys.LANES]
        super().__init__(queues, name, connection=connection, serializer=JSONSerializer)
        self._run, self._tend = run, tend
        self._tended_at = time.monotonic()
        self._listed, self._listing = False, threading.Lock()

    @property
    def stopping(self) -> bool:
        return self._stop_requested

    def serve(self) -> None:
        """Take jobs from the two queues in turn, until told to stop or Redis is lost."""
        self.work(dequeue_strategy=DequeueStrategy.ROUND_ROBIN)

    def stop_after_batch(self) -> None:
        self._stop_requested = True

    def stay_listed(self) -> None:
        """Keep this worker in `rq info`, also during a long job or after it was thought dead."""
        with self._listing, _if_room, self.connection.pipeline() as pipeline:
            if self._listed:
                pipeline.hset(self.key, mapping={**self.serialize(), "state": self.get_state()})
                for name in (self.redis_workers_keys, *map(keys.rq_workers, keys.LANES)):
                    pipeline.sadd(name, self.key)
                super().heartbeat(LEASE_SECONDS, pipeline)
                pipeline.execute()

    def execute_job(self, job: Job, _queue: Queue) -> None:
        self._state = WorkerStatus.BUSY
        with _if_room, self.connection.pipeline(transaction=False) as pipeline:
            pipeline.delete(job.key)
            self.set_state(WorkerStatus.BUSY, pipeline)
            self.increment_successful_job_count(pipeline)
            pipeline.execute()
        try:
            lane = _JOB_FUNCTIONS.get(job.func_name or "")
        except (DeserializationError, TypeError):
            lane = None
        if lane:
            self._run(lane)
        else:
            logger.warning("Discarded a job that nbstream did not make")

    def bootstrap(self, *_: Any, **__: Any) -> None:
        """Leave logging as it is, and open no channel for remote commands."""
        with _if_room:
            self.connection.delete(self.key)
            self.register_birth()  # type: ignore[no-untyped-call]
        self._listed = True
        self.stay_listed()

    def teardown(self) -> None:
        with self._listing:  # a beat under way would list this worker again after its death
            self._listed = False
        with _if_room:
            self.register_death()  # type: ignore[no-untyped-call]

    def heartbeat(self, *_: Any, **__: Any) -> None:
        """`stay_listed` beats from another thread, which spares three round trips per job."""

    def set_state(self, state: str, pipeline: Any = None) -> None:
        with _if_room:
            super().set_state(state, pipeline)

    def check_for_suspension(self, burst: bool) -> None:
        with _if_room:
            super().check_for_suspension(burst)

    def request_stop(self, _signum: int, _frame: FrameType | None) -> None:
        asked_before, self._stop_requested = self._stop_requested, True
        if self.get_state() == WorkerStatus.IDLE and not asked_before and self._listed:
            raise StopRequested

    @property
    def dequeue_timeout(self) -> Any:
        return _IDLE_SECONDS

    @property
    def should_run_maintenance_tasks(self) -> bool:
        return time.monotonic() - self._tended_at >= _IDLE_SECONDS

    def run_maintenance_tasks(self) -> None:
        self._tend()
        self._tended_at = time.monotonic()
        if self._stop_requested:
            raise StopRequested
