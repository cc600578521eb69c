"""Let small requests that are made at the same time share batches, from threads or from coroutines."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from nbstream.client.requests import SMALL_REQUEST_ROWS, Work, explain, push
from nbstream.client.rows_client import RowsClient
from nbstream.core.errors import UnavailableError
from nbstream.core.rows import Row

Result = TypeVar("Result")

_MOST_THREADS = 40
_SECONDS_TO_RETURN = 50e-6


@dataclass
class _Group:
    """Requests that go together, once the group `ahead` is done."""

    ahead: "_Group | None"
    requests: list[list[Row]] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)
    is_open: bool = True
    done: threading.Event = field(default_factory=threading.Event)


class _ForThreads:
    """While one group of requests is being done, the next gathers. Its first thread does it for all."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._latest = threading.Lock(), dict[object, _Group]()

    def do(self, client: RowsClient, work: Work, rows: list[Row]) -> Any:
        key = client.link.url, client.model, client.timeout, work
        with self._lock:
            if not ((group := self._latest.get(key)) and group.is_open):
                group = self._latest[key] = _Group(group)
            place = len(group.requests)
            group.requests.append(rows)
        if place == 0:
            self._lead(group, partial(work, client))
        group.done.wait()
        if not group.answers:
            raise UnavailableError(
                "the thread that was sending these rows was interrupted; send them again"
            )
        if isinstance(answer := group.answers[place], Exception):
            raise answer
        return answer

    def _lead(self, group: _Group, work: Callable[[list[list[Row]]], list[Any]]) -> None:
        try:
            if ahead := group.ahead:
                ahead.done.wait()
                if len(ahead.answers) > 1:  # Its threads are likely to come again at once.
                    time.sleep(_SECONDS_TO_RETURN * min(len(ahead.answers), _MOST_THREADS))
            with self._lock:
                group.is_open = False
            group.answers = work(group.requests)
        except Exception as error:  # noqa: BLE001  # Each request raises it.
            group.answers = [error] * len(group.requests)
        finally:
            with self._lock:
                group.is_open, group.ahead, group.requests = False, None, []
            group.done.set()


#: All of a process's clients share this, since each thread may have its own.
for_threads = _ForThreads()


class Coalescer:
    """The same for coroutines. A lone request waits for nothing."""

    def __init__(self, *, refuses_at_once: bool = False) -> None:
        """If it `refuses_at_once`, a request does not wait for room in the queues."""
        self._refuses_at_once = refuses_at_once
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "nbstream")
        self._gathering: dict[object, list[tuple[list[Row], asyncio.Future[Any]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def in_thread(self, call: Callable[[], Result]) -> Result:
        """The loop's own few threads stay free for the program."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, call)

    async def do(self, client: RowsClient, work: Work, rows: list[Row]) -> Any:
        if len(rows) > SMALL_REQUEST_ROWS:
            [answer] = await self._attempt(client, work, [rows])
        else:
            # Unread results refuse unlabelled rows only, so those must not share with labelled ones.
            # Nor may texts to explain, which are not kept, share with those that have an id.
            key = (
                client.model,
                work,
                work is push and any(row.action == "classify" for row in rows),
                work is explain and any(row.id for row in rows),
            )
            future = asyncio.get_running_loop().create_future()
            if key not in self._gathering:
                self._gathering[key] = []
                self._tasks.add(task := asyncio.create_task(self._drain(key, client, work)))
                task.add_done_callback(self._tasks.discard)
            self._gathering[key].append((rows, future))
            answer = await future
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def _drain(self, key: object, client: RowsClient, work: Work) -> None:
        while group := self._gathering[key]:
            self._gathering[key] = []
            answers = await self._attempt(client, work, [rows for rows, _ in group])
            for (_, future), answer in zip(group, answers, strict=True):
                if not future.done():
                    future.set_result(answer)
        del self._gathering[key]

    async def _attempt(
        self, client: RowsClient, work: Work, requests: list[list[Row]]
    ) -> list[Any]:
        try:
            return await self.in_thread(
                partial(
                    work, client.for_one_request() if self._refuses_at_once else client, requests
                )
            )
        except Exception as error:  # noqa: BLE001  # Each request raises it.
            return [error] * len(requests)
