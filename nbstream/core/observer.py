"""How a front end follows a long call."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from nbstream.core.errors import Failure, RowError
from nbstream.core.rows import Row


class Observer:
    """Counts outcomes, and gathers failed rows to raise them together. Front ends override it."""

    def __init__(self) -> None:
        self.failures: list[Failure] = []
        self.outcomes = Counter[str]()

    def on_failure(self, failure: Failure) -> None:
        self.failures.append(failure)

    def on_total(self, rows: int) -> None:
        """The input has been read, and this many rows will be sent."""

    def on_done(self, rows: int) -> None:
        """This many more rows have been answered or, by `push`, queued."""

    def on_outcome(self, outcome: str, rows: Sequence[Row]) -> None:
        """These rows count under `outcome` in the call's report."""
        self.outcomes[outcome] += len(rows)

    def raise_failures(self, result: Any = None) -> None:
        if self.failures:
            raise RowError(sorted(self.failures, key=lambda failure: failure.position), result)
