"""Real servers and workers on loopback, for the benchmarks and the tests."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psutil
import redis

import nbstream

NBSTREAM = [sys.executable, "-m", "nbstream"]


def wait_until(condition: Callable[[], Any], seconds: float = 90) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {condition}")
        time.sleep(0.02)
    return result


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A Redis with its append-only file on or, given the file of its settings, a Sentinel."""

    def __init__(
        self,
        folder: Path,
        *options: str,
        program: str = "redis-server",
        sentinel: Path | None = None,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.redis = redis.Redis.from_url(self.url, protocol=2)
        where = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(folder)]
        self._command = [program, *where, "--appendonly", "yes", "--save", "", *options]
        if sentinel:
            self._command = [program, str(sentinel), "--sentinel", *where]
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        self.process = psutil.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_until(self._answers)

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in [*self.process.children(), self.process]:
                process.kill()
        self.process.wait()

    def _answers(self) -> bool:
        try:
            return bool(self.redis.ping())
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False

    def cpu_seconds(self) -> float:
        """Of the one thread that runs commands."""
        used = self.redis.info("cpu")
        return float(used["used_cpu_sys_main_thread"] + used["used_cpu_user_main_thread"])


class Workers:
    """`nbstream worker -n count`. Entering waits until RQ lists them all, on `listed_on` or `url`."""

    def __init__(self, url: str, count: int, listed_on: str = "", **popen: Any) -> None:
        self._url, self._count = listed_on or url, count
        self.supervisor = psutil.Popen(
            [*NBSTREAM, "worker", "-n", str(count), "--redis", url],
            **{"stderr": subprocess.DEVNULL, **popen},
        )

    def __enter__(self) -> Self:
        with redis.Redis.from_url(self._url, protocol=2) as connection:

            def listed() -> bool:
                pids = {connection.hget(name, "pid") for name in connection.smembers("rq:workers")}
                return sum(str(p.pid).encode() in pids for p in self.processes()) >= self._count

            wait_until(listed)
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(psutil.NoSuchProcess):
            self.supervisor.terminate()
        self.supervisor.wait()

    def processes(self) -> list[psutil.Process]:
        return self.supervisor.children()

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())


@contextmanager
def serving(url: str, **environment: str) -> Iterator[str]:
    """Run `nbstream serve`, and give its address."""
    port = free_port()
    command = [*NBSTREAM, "serve", "--port", str(port), "--redis", url]
    with subprocess.Popen(
        command, env=os.environ | environment, stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_until(lambda: listens(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@contextmanager
def scratch_model(url: str, **settings: Any) -> Iterator[nbstream.Client]:
    with nbstream.connect(url, f"scratch-{os.urandom(4).hex()}") as client:
        client.create(**settings)
        try:
            yield client
        finally:
            client.drop()


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def report(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def run_parts(*parts: Callable[[Server], None]) -> None:
    """Run the parts named on the command line, or all, each on a Redis of its own."""
    named = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or named:
        with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
            named[name](server)
