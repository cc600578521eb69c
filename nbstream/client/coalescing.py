"""Let concurrent small requests share batches."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from nbstream.client.api import Client
from nbstream.client.predictions import Predictions
from nbstream.core.admission import admitted
from nbstream.core.errors import Failure, InputError, RowError
from nbstream.core.observer import Observer
from nbstream.core.reports import LearnReport, PushReport
from nbstream.core.rows import Row

Result = TypeVar("Result")
#: Does the rows of several requests at once, and gives each its answer or its error.
Work = Callable[[Client, list[list[Row]]], list[Any]]

SMALL_REQUEST_ROWS = 100
_MOST_THREADS = 40


def classify(
    client: Client, requests: list[list[Row]], *, explain: bool = False
) -> list[Predictions]:
    together = client.classify_together(list(chain(*requests)), explain=explain)
    return list(together.parts(map(len, requests)))


explain = partial(classify, explain=True)


class _Requests(Observer):
    """Sorts outcomes and failures back to their requests, whose number a row carries as `source`."""

    def __init__(self, client: Client, requests: list[list[Row]], *, mixed: bool) -> None:
        super().__init__()
        guard = client.label_guard(requests[0])
        self.counters = [Counter[str]() for _ in requests]
        self.failed: list[list[Failure]] = [[] for _ in requests]
        self.rows: list[Row] = []
        self.refusals: dict[int, InputError] = {}
        for number, rows in enumerate(requests):
            observer = Observer()
            try:
                good = list(admitted(rows, guard, observer, mixed=mixed))
                observer.raise_failures()
            except InputError as error:
                self.refusals[number] = error
                continue
            self.counters[number] = observer.outcomes
            for row in good:
                row.source = str(number)
            self.rows += good

    def on_failure(self, failure: Failure) -> None:
        self.failed[int(failure.source or 0)].append(failure._replace(source=None))

    def on_outcome(self, outcome: str, rows: Sequence[Row]) -> None:
        for row in rows:
            self.counters[int(row.source or 0)][outcome] += 1

    def answers(self, kind: type[LearnReport | PushReport]) -> list[Any]:
        reports = [kind.model_validate(counters) for counters in self.counters]
        return [
            self.refusals.get(number) or (RowError(failed, report) if failed else report)
            for number, (report, failed) in enumerate(zip(reports, self.failed, strict=True))
        ]


def learn(client: Client, requests: list[list[Row]]) -> list[Any]:
    shared = _Requests(client, requests, mixed=False)
    client.learn_rows(shared.rows, shared, live=False)
    return shared.answers(LearnReport)


def push(client: Client, requests: list[list[Row]]) -> list[Any]:
    shared = _Requests(client, requests, mixed=True)
    client.push_rows(shared.rows, shared, live=False)
    return shared.answers(PushReport)


class Coalescer:
    """While one group of requests is being done, the next gathers. A lone request waits for nothing."""

    def __init__(self, *, refuses_at_once: bool = False) -> None:
        """If it `refuses_at_once`, a request does not wait for room in the queues."""
        self._refuses_at_once, self._threads = (
            refuses_at_once,
            ThreadPoolExecutor(_MOST_THREADS, "nbstream"),
        )
        self._gathering: dict[object, list[tuple[list[Row], asyncio.Future[Any]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def in_thread(self, call: Callable[[], Result]) -> Result:
        """The loop's own few threads stay free for the program."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, call)

    async def do(self, client: Client, work: Work, rows: list[Row]) -> Any:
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

    async def _drain(self, key: object, client: Client, work: Work) -> None:
        while group := self._gathering[key]:
            self._gathering[key] = []
            answers = await self._attempt(client, work, [rows for rows, _ in group])
            for (_, future), answer in zip(group, answers, strict=True):
                if not future.done():
                    future.set_result(answer)
        del self._gathering[key]

    async def _attempt(self, client: Client, work: Work, requests: list[list[Row]]) -> list[Any]:
        try:
            return await self.in_thread(
                partial(
                    work, client.for_one_request() if self._refuses_at_once else client, requests
                )
            )
        except Exception as error:  # noqa: BLE001  # Each request raises it.
            return [error] * len(requests)
