"""The RQ worker that `nbstream worker` runs. Unlike RQ's own, it runs no code that a job names but ours."""

import json
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from rq import Queue, SimpleWorker, worker_registration
from rq.exceptions import StopRequested
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.worker import DequeueStrategy, WorkerStatus

from nbstream.store import keys
from nbstream.store.connection import REPLY_TIMEOUT, Connection
from nbstream.store.errors import OutOfMemoryError, RedisError
from nbstream.store.limits import LEASE_SECONDS
from nbstream.worker import jobs

_FUNCTIONS = {keys.rq_function("learn"): jobs.learn, keys.rq_function("classify"): jobs.classify}
_HARMLESS_FIELDS = {
    b"origin",
    b"description",
    b"status",
    b"worker_name",
    b"result_ttl",
    b"failure_ttl",
}
_HARMLESS_FIELDS |= {b"created_at", b"enqueued_at", b"started_at", b"ended_at", b"last_heartbeat"}
_LISTED_SECONDS = 2 * LEASE_SECONDS
_MAINTENANCE_SECONDS = 15
#: At `maxmemory` Redis refuses RQ's bookkeeping, but the jobs must go on so that memory can be freed.
_if_room = suppress(OutOfMemoryError)


def _refuse() -> None:
    raise PermissionError("`nbstream worker` runs only nbstream's own jobs")


class OwnJob(Job):
    """A job without its arguments, callbacks, webhooks and retries. One that is not nbstream's fails."""

    def restore(self, raw_data: Any) -> None:
        data, name = raw_data.get(b"data", b""), "unreadable"
        with suppress(zlib.error):
            data = zlib.decompress(data)
        with suppress(ValueError, LookupError, TypeError):
            name = str(json.loads(data)[0])
        plain = {b"data": json.dumps([name, None, [], {}]).encode(), b"timeout": b"-1"}
        harmless = {field: raw_data[field] for field in _HARMLESS_FIELDS & raw_data.keys()}
        try:
            super().restore(harmless | plain)
        except ValueError:
            super().restore({b"origin": raw_data.get(b"origin", b"")} | plain)

    @property
    def func(self) -> Callable[[], object]:
        return _FUNCTIONS.get(self.func_name or "", _refuse)


class Worker(SimpleWorker):
    """`is_done` is asked while it is idle, and ends it."""

    # RQ would wait up to a minute between attempts, and sleep through the end of an outage.
    max_connection_wait_time = 1.0

    def __init__(
        self, connection: Connection, name: str, is_done: Callable[[], bool] | None
    ) -> None:
        super().__init__(
            [keys.rq_queue_name(queue) for queue in keys.QUEUES],
            name,
            connection=connection.redis,
            serializer=JSONSerializer,
            job_class=OwnJob,
            maintenance_interval=_MAINTENANCE_SECONDS,
        )
        self._is_done = is_done
        self._listed, self._listing = False, threading.Lock()

    @property
    def is_stopping(self) -> bool:
        return self._stop_requested

    def serve(self) -> None:
        """Take jobs from the two queues in turn, until told to stop or Redis is lost."""
        self.work(dequeue_strategy=DequeueStrategy.ROUND_ROBIN)

    def stay_listed(self) -> None:
        """Keep this worker and its job alive in RQ's eyes, also after it was thought dead."""
        with self._listing, _if_room, self.connection.pipeline(transaction=False) as pipeline:
            if not self._listed:
                return
            if not self.connection.hexists(self.key, "birth"):
                pipeline.hset(self.key, mapping={**self.serialize(), "state": self.get_state()})
                worker_registration.register(self, pipeline)
            super().heartbeat(_LISTED_SECONDS, pipeline)
            for execution in list(self.executions.values()):
                execution.heartbeat(execution.job.started_job_registry, _LISTED_SECONDS, pipeline)
            pipeline.execute()

    def execute_job(self, job: Job, queue: Queue) -> None:
        self._state = WorkerStatus.BUSY
        try:
            execution = self.prepare_execution(job)
        except OutOfMemoryError:
            self.connection.delete(job.key)
            job.perform()
        else:
            self.perform_job(job, queue, execution)
        finally:
            self.executions.clear()

    def bootstrap(self, *_: Any, **__: Any) -> None:
        """Leave logging as it is. A user who may not subscribe only lacks RQ's remote commands."""
        with _if_room:
            self.connection.delete(self.key)
            self.register_birth()  # type: ignore[no-untyped-call]
        with suppress(RedisError):
            self.subscribe()  # type: ignore[no-untyped-call]
        self._listed = True
        self.stay_listed()

    def teardown(self) -> None:
        # A beat that is under way would list this worker again after its death.
        with self._listing:
            self._listed = False
        with _if_room:
            self.register_death()  # type: ignore[no-untyped-call]
        if self.pubsub_thread and not self._stop_requested:  # Otherwise the process soon ends.
            self.pubsub_thread.stop()
            self.pubsub.close()

    def heartbeat(self, *_: Any, **__: Any) -> None:
        """`stay_listed` beats from another thread, which spares several round trips per job."""

    def get_heartbeat_ttl(self, *_: Any, **__: Any) -> int:
        return _LISTED_SECONDS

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
        return 0.25 if self._is_done else 1

    @property
    def connection_timeout(self) -> int:
        return REPLY_TIMEOUT

    @property
    def should_run_maintenance_tasks(self) -> bool:
        """RQ asks this each time before it waits for a job."""
        if self._stop_requested or (self._is_done and self._is_done()):
            self._stop_requested = True
            raise StopRequested
        return bool(super().should_run_maintenance_tasks)

    def run_maintenance_tasks(self) -> None:
        with _if_room:
            super().run_maintenance_tasks()  # type: ignore[no-untyped-call]
