"""Keep a number of worker processes running."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 60
_SHORT_LIFE_SECONDS = 3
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


class Supervisor:
    """Call `tend` often. With `burst`, a worker that ends because nothing is queued is not replaced."""

    def __init__(self, url: str, count: int, *, burst: bool = False) -> None:
        self._url, self._burst = url, burst
        self.count = count
        self._workers: dict[str, tuple[subprocess.Popen[bytes], float]] = {}
        self._start_after = 0.0

    def __enter__(self) -> Self:
        self.tend()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def run_until(self, done: Callable[[], bool]) -> None:
        while self.count and not done():
            self.tend()
            time.sleep(0.05)

    def tend(self) -> None:
        for name, (process, started) in list(self._workers.items()):
            if (code := process.poll()) is None:
                continue
            del self._workers[name]
            if code == 0 and self._burst:
                self.count -= 1
                continue
            logger.warning("Worker %s ended with code %d; starting another", name, code)
            self._strike_off(name, died=code != 0)
            if code > 0 and time.monotonic() - started < _SHORT_LIFE_SECONDS:
                self._start_after = time.monotonic() + 1
        while len(self._workers) < self.count and time.monotonic() >= self._start_after:
            self._start()

    def stop(self) -> None:
        """Let each worker finish the batch in hand."""
        for process, _ in self._workers.values():
            process.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._workers:
            name, (process, _) = self._workers.popitem()
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
            process.kill()
            if process.wait():
                self._strike_off(name, died=False)

    def _start(self) -> None:
        name = f"{socket.gethostname().split('.')[0]}-{secrets.token_hex(4)}"
        # The URL may hold a password, and other users can read a command line.
        given = {"NBSTREAM_REDIS_URL": self._url, "NBSTREAM_SUPERVISOR": str(os.getpid())}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nbstream.worker", name, *["--burst"] * self._burst],
            env=_ENVIRONMENT | dict(os.environ) | given,
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C reaches the supervisor alone
        )
        self._workers[name] = process, time.monotonic()

    def _strike_off(self, name: str, *, died: bool) -> None:
        """Hand a worker's batches on now. If Redis is away, its lease will run out instead."""
        from redis import RedisError  # not needed to start a worker, which should not wait for it

        from nbstream.store import scripts
        from nbstream.store.connection import open_connection

        with suppress(RedisError), open_connection(self._url) as connection:
            scripts.run(connection, "leave", name, int(died))
