"""Let small requests that coroutines make at the same time share batches."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from nbstream.client.requests import SMALL_REQUEST_ROWS, Work, explain, push
from nbstream.client.rows_client import RowsClient
from nbstream.core.rows import Row

Result = TypeVar("Result")

_MOST_THREADS = 40


class Coalescer:
    """While one group of requests is being done, the next gathers. A lone request waits for nothing."""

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
