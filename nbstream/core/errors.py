"""The errors that nbstream raises. Each message says what happened and what to do next."""

from collections.abc import Sequence
from typing import Any, NamedTuple

#: This is no error, but says why a first answer is slow.
COMPILING = (
    "Compiling nbstream's inner loops; this happens once per install and takes under a minute"
)


class NbstreamError(Exception):
    """The base of every error that nbstream raises on purpose."""


class InputError(NbstreamError, ValueError):
    """A file, row or setting cannot be used as given."""


class ModelError(NbstreamError):
    """The model already exists, was dropped, or is in a format that this release cannot read."""


class MissingModelError(ModelError):
    """There is no model by that name."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"there is no model {name!r}; `nbstream models` lists them, `learn` makes one"
        )


class UnavailableError(NbstreamError):
    """Redis cannot be reached or is unfit for use, or no worker is running."""


class OverloadedError(NbstreamError):
    """The queues, the unread results or Redis's memory are at their limit."""


class Failure(NamedTuple):
    """A row that did not go through. `position` counts from 0, or is a line of `source`."""

    position: int
    reason: str
    source: str | None = None

    def __str__(self) -> str:
        place = f"{self.source} {self.position}" if self.source else f"row {self.position}"
        return f"{place}: {self.reason}"


class RowError(InputError):
    """Some rows did not go through.

    `result` is the report or the predictions of the call, or None if the rows were refused before
    anything was sent.
    """

    def __init__(self, failures: Sequence[Failure], result: Any = None) -> None:
        more = f" (and {len(failures) - 1:,} more rows)" if len(failures) > 1 else ""
        super().__init__(f"{failures[0]}{more}")
        self.failures = list(failures)
        self.result = result
