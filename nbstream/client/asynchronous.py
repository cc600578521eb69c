"""The Python API with `await`. No call blocks the loop, and concurrent small calls share batches."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from nbstream.client import columns, requests
from nbstream.client.api import Client, PathLike, connect
from nbstream.client.coalescing import Coalescer
from nbstream.client.location import model_name
from nbstream.client.predictions import Prediction, Predictions
from nbstream.core import defaults
from nbstream.core.names import checked_model_name
from nbstream.core.reports import LearnReport, PushReport
from nbstream.core.rows import Row

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_POLL_SECONDS = 0.05


def connect_async(
    url: str | None = None,
    model: str | None = None,
    *,
    data_dir: PathLike | None = None,
    timeout: float = defaults.TIMEOUT_SECONDS,
) -> "AsyncClient":
    """As `connect`. Use it with `async with`, or await it.

    >>> async def main():
    ...     async with connect_async() as client:
    ...         await client.learn(["I love this phone", "I hate this phone"], ["good", "bad"])
    ...         answers = await asyncio.gather(client.classify("love it"), client.classify("hate it"))
    ...         return [answer[0].label for answer in answers]
    >>> asyncio.run(main())
    ['good', 'bad']
    """
    name, starter = model_name(model), ThreadPoolExecutor(1)
    connecting = starter.submit(connect, url, name, data_dir=data_dir, timeout=timeout)
    starter.shutdown(wait=False)
    return AsyncClient(connecting, name, Coalescer())


def _awaited(
    method: Callable[Concatenate[Client, Arguments], Result],
) -> "Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, Result]]":
    @wraps(method)
    async def wrapper(
        self: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        return await self._coalescer.in_thread(
            partial(method, await self._client(), *args, **kwargs)
        )

    return wrapper


class AsyncClient:
    """It has every method of `Client`, and belongs to one event loop."""

    def __init__(self, connecting: Future[Client], model: str, coalescer: Coalescer) -> None:
        self._connecting = connecting
        self.model = checked_model_name(model)
        self._coalescer = coalescer
        self._connected: Client | None = None

    @classmethod
    def serving(cls, client: Client) -> Self:
        """For a server, whose requests are refused at once when the queues have no room."""
        connected = Future[Client]()
        connected.set_result(client)
        return cls(connected, client.model, Coalescer(refuses_at_once=True))

    async def _client(self) -> Client:
        if self._connected is None:
            connected = await asyncio.shield(asyncio.wrap_future(self._connecting))
            self._connected = connected.using(self.model)
        return self._connected

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._client()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def using(self, model: str) -> "AsyncClient":
        """A client for another model on the same connection. Closing either closes both."""
        return AsyncClient(self._connecting, model, self._coalescer)

    async def classify_rows(self, rows: list[Row], *, explain: bool = False) -> Predictions:
        work = requests.explain if explain else requests.classify
        found: Predictions = await self._coalescer.do(await self._client(), work, rows)
        return found

    async def learn_rows(self, rows: list[Row]) -> LearnReport:
        report: LearnReport = await self._coalescer.do(await self._client(), requests.learn, rows)
        return report

    async def push_rows(self, rows: list[Row]) -> PushReport:
        report: PushReport = await self._coalescer.do(await self._client(), requests.push, rows)
        return report

    async def learn(
        self,
        texts: Iterable[Any],
        labels: Iterable[Any],
        ids: Iterable[Any] | None = None,
        *,
        tags: Any = None,
        by: str | None = None,
    ) -> LearnReport:
        if not requests.is_small(texts):
            return await _awaited(Client.learn)(self, texts, labels, ids, tags=tags, by=by)
        rows = partial(columns.labelled_rows, texts, labels, ids=ids, tags=tags, by=by)
        return await self.learn_rows(requests.checked(rows))

    async def classify(
        self,
        texts: Iterable[Any],
        ids: Iterable[Any] | None = None,
        *,
        tags: Any = None,
        explain: bool = False,
    ) -> Predictions:
        if not requests.is_small(texts):
            return await _awaited(Client.classify)(self, texts, ids, tags=tags, explain=explain)
        no_labels = [None] * len(list(columns.column(texts, "texts")))
        rows = requests.checked(
            partial(columns.labelled_rows, texts, no_labels, ids=ids, tags=tags)
        )
        return await self.classify_rows(rows, explain=explain)

    async def push(self, rows: Iterable[Mapping[str, Any] | str]) -> PushReport:
        if not requests.is_small(rows):
            return await _awaited(Client.push)(self, rows)
        items = [rows] if isinstance(rows, str | Mapping) else rows
        return await self.push_rows(requests.checked(partial(columns.canonical_rows, items)))

    async def results(
        self, group: str = "default", *, follow: bool = False
    ) -> AsyncIterator[Prediction]:
        """As `Client.results`, with `async for`. If it is left early, the last few come again."""
        client = await self._client()
        while True:
            pages = client.result_pages(group, follow=False)
            while (page := await self._coalescer.in_thread(partial(next, pages, None))) is not None:
                for prediction in page:
                    yield prediction
            if not follow:
                return
            # A thread that waited for more could not be cancelled.
            await asyncio.sleep(_POLL_SECONDS)

    close = _awaited(Client.close)
    delete_group = _awaited(Client.delete_group)
    thresholds = _awaited(Client.thresholds)
    texts = _awaited(Client.texts)
    undo = _awaited(Client.undo)
    forget = _awaited(Client.forget)
    rename = _awaited(Client.rename)
    curves = _awaited(Client.curves)
    trends = _awaited(Client.trends)
    stats = _awaited(Client.stats)
    inspect = _awaited(Client.inspect)
    review = _awaited(Client.review)
    check = _awaited(Client.check)
    failed = _awaited(Client.failed)
    retry_failed = _awaited(Client.retry_failed)
    clear_failed = _awaited(Client.clear_failed)
    create = _awaited(Client.create)
    rebuild = _awaited(Client.rebuild)
    settings = _awaited(Client.settings)
    models = _awaited(Client.models)
    drop = _awaited(Client.drop)
    export_file = _awaited(Client.export_file)
    import_file = _awaited(Client.import_file)
