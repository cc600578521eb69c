"""Keep a number of worker processes running."""

import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Self

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 60
_SHORT_LIFE_SECONDS = 3
_START_SECONDS = 600  # The first start after an install compiles the kernels.
_STUCK_SECONDS = float(os.environ.get("NBSTREAM_STUCK_SECONDS") or 20)
_ENVIRONMENT = {
    # A worker is one core's worth: users scale by adding workers.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # Keep each batch's arrays in the heap; mapping them anew costs as much as tokenising.
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    # Lookups range over megabytes, which huge pages make several percent quicker.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


class _Worker:
    """A worker process, which writes to a pipe for as long as it makes progress."""

    def __init__(self, url: str, arguments: list[str], more_environment: Mapping[str, str]) -> None:
        self.name = f"{socket.gethostname().split('.')[0]}-{secrets.token_hex(4)}"
        self._pipe, theirs = os.pipe()
        for end in (self._pipe, theirs):
            os.set_blocking(end, False)
        # The URL may hold a password, and other users can read a command line.
        given = {
            "NBSTREAM_REDIS_URL": url,
            "NBSTREAM_SUPERVISOR": str(os.getpid()),
            "NBSTREAM_PULSE": str(theirs),
        }
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nbstream.worker.process", self.name, *arguments],
            env={**_ENVIRONMENT, **os.environ, **more_environment, **given},
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs],
            start_new_session=True,  # Ctrl-C then reaches the supervisor alone.
        )
        os.close(theirs)
        self.started_at = time.monotonic()
        self._stuck_at, self._cause = self.started_at + _START_SECONDS, ""

    def watch(self) -> None:
        """Kill it if it has made no progress for too long."""
        with suppress(BlockingIOError):
            if said := os.read(self._pipe, 1 << 16):
                self._stuck_at = time.monotonic() + _STUCK_SECONDS
                if reason := said.decode(errors="replace").strip():
                    self._cause = f"could not start ({reason})"
        if time.monotonic() > self._stuck_at:
            self._cause = f"made no progress for {_STUCK_SECONDS:.0f} s"
            self.process.kill()

    def end(self) -> str:
        """Wait for it to end, and give the cause of its death, or nothing if it was asked to stop."""
        code = self.process.wait()
        self.watch()
        os.close(self._pipe)
        if code == -signal.SIGKILL:
            return self._cause or "was killed, perhaps for lack of memory"
        return self._cause or f"ended with code {code}" if code else ""


class Supervisor:
    """Keeps `count` workers running, each with replicas of at most `megabytes`.

    One that is asked to stop, as by RQ's shutdown command, is not replaced. With `burst`, they stop when
    nothing is queued.
    """

    def __init__(
        self, url: str, count: int, *, burst: bool = False, megabytes: float | None = None
    ) -> None:
        self._url = url
        self._count = count
        self._arguments = ["--burst"] * burst
        self._environment = {"NBSTREAM_WORKER_MB": str(megabytes)} if megabytes else {}
        self._workers: list[_Worker] = []
        self._start_after = 0.0

    def __enter__(self) -> Self:
        self._tend()
        return self

    def __exit__(self, *_: object) -> None:
        """Let each worker finish the batch in hand."""
        for worker in self._workers:
            worker.process.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        for worker in self._workers:
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(max(0, deadline - time.monotonic()))
            worker.process.kill()
            if worker.end():
                self._strike_off(worker.name)

    def run_until(self, done: Callable[[], bool]) -> None:
        while self._count and not done():
            self._tend()
            time.sleep(0.02)

    def _tend(self) -> None:
        for worker in list(self._workers):
            worker.watch()
            if (code := worker.process.poll()) is None:
                continue
            self._workers.remove(worker)
            if not (cause := worker.end()):
                self._count -= 1
                continue
            logger.warning("Worker %s %s; starting another", worker.name, cause)
            self._strike_off(worker.name, cause)
            if code > 0 and time.monotonic() - worker.started_at < _SHORT_LIFE_SECONDS:
                self._start_after = time.monotonic() + 1
        while len(self._workers) < self._count and time.monotonic() >= self._start_after:
            self._workers.append(_Worker(self._url, self._arguments, self._environment))

    def _strike_off(self, name: str, cause_of_death: str = "") -> None:
        """Hand a worker's batches on now. If Redis is away, its lease will run out instead."""
        # These imports are late because starting a worker should not wait for them.
        from nbstream.store import workers
        from nbstream.store.connection import Connection
        from nbstream.store.errors import RedisError

        with suppress(RedisError), Connection(self._url) as connection:
            workers.leave(connection, name, cause_of_death)
