"""Do several small requests in one batch, and give each its own answer."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

from nbstream.client.predictions import Predictions
from nbstream.client.rows_client import RowsClient
from nbstream.core.admission import admitted
from nbstream.core.errors import Failure, InputError, RowError
from nbstream.core.observer import Observer
from nbstream.core.reports import LearnReport, PushReport
from nbstream.core.rows import Row

#: Does the rows of several requests at once, and gives each its answer or its error.
Work = Callable[[RowsClient, list[list[Row]]], list[Any]]

SMALL_REQUEST_ROWS = 100


def is_small(values: object) -> bool:
    """Whether a request may share a batch. A pandas Series may not, since its predictions need its index."""
    return isinstance(values, str | Mapping) or (
        isinstance(values, list | tuple) and len(values) <= SMALL_REQUEST_ROWS
    )


def checked(make: Callable[[Observer], Iterable[Row]]) -> list[Row]:
    """A request's rows. One bad row refuses them all."""
    rows = list(make(observer := Observer()))
    observer.raise_failures()
    return rows


def classify(
    client: RowsClient, requests: list[list[Row]], *, explain: bool = False
) -> list[Predictions]:
    together = client.classify_together(list(chain(*requests)), explain=explain)
    return list(together.parts(map(len, requests)))


explain = partial(classify, explain=True)


class _Requests(Observer):
    """Sorts outcomes and failures back to their requests, whose number a row carries as `source`."""

    def __init__(self, client: RowsClient, requests: list[list[Row]], *, mixed: bool) -> None:
        super().__init__()
        guard = client.label_guard(requests[0])
        self.counters = [Counter[str]() for _ in requests]
        self.failed: list[list[Failure]] = [[] for _ in requests]
        self.rows: list[Row] = []
        self.refusals: dict[int, InputError] = {}
        for number, rows in enumerate(requests):
            observer, names = Observer(), dict(guard.names)
            try:
                good = list(admitted(rows, guard, observer, mixed=mixed))
                observer.raise_failures()
            except InputError as error:
                self.refusals[number] = error
                # Its labels must neither spell the others' nor take their room.
                guard.names = names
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


def learn(client: RowsClient, requests: list[list[Row]]) -> list[Any]:
    shared = _Requests(client, requests, mixed=False)
    client.learn_together(shared.rows, shared, is_shared=len(requests) > 1)
    return shared.answers(LearnReport)


def push(client: RowsClient, requests: list[list[Row]]) -> list[Any]:
    shared = _Requests(client, requests, mixed=True)
    client.push_rows(shared.rows, shared, live=False)
    return shared.answers(PushReport)
