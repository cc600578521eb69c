"""How a front end follows a long call."""

from collections.abc import Iterable
from typing import Any

from nbstream.errors import Failure, RowError
from nbstream.rows import Row


class Observer:
    """Gathers failed rows, to be raised together. A front end that shows them overrides this."""

    def __init__(self) -> None:
        self.failures: list[Failure] = []

    def on_failure(self, failure: Failure) -> None:
        self.failures.append(failure)

    def on_total(self, rows: int) -> None:
        """The input has been read, and this many rows will be sent."""

    def on_done(self, rows: int) -> None:
        """This many more rows have been answered or, by `push`, queued."""

    def on_outcome(self, outcome: str, rows: Iterable[Row]) -> None:
        """These rows count under `outcome` in the call's report."""

    def raise_failures(self, result: Any = None) -> None:
        if self.failures:
            raise RowError(sorted(self.failures, key=lambda failure: failure.position), result)
