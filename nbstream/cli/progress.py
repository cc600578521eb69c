"""Show a long call's progress and its bad rows."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Self

from nbstream.cli.common import counted, say
from nbstream.core.errors import Failure
from nbstream.core.observer import Observer
from nbstream.core.rows import Row

if TYPE_CHECKING:
    from rich.progress import Progress

_FAILURES_SHOWN = 20


class Unreadable(Row):
    """Stands for a bad row among texts to classify, so that the output lines up with the input."""

    reason: str = ""


class Reporter(Observer):
    """Draws a bar if stderr is a terminal. Leaving it exits with 1 if any row failed."""

    def __init__(self, verb: str, *, with_bar: bool = True) -> None:
        super().__init__()
        self._verb, self._with_bar = verb, with_bar and sys.stderr.isatty()
        self._bar: Progress | None = None
        self._failed = 0

    def __enter__(self) -> Self:
        if self._with_bar:
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                "{task.description}",
                progress.BarColumn(),
                "{task.completed:,.0f} rows",
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task(self._verb, total=None)
            self._bar.start()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.end_bar()
        if self._failed > _FAILURES_SHOWN:
            say(
                f"nbstream: {counted(self._failed, 'row')} failed; the first {_FAILURES_SHOWN} are above"
            )
        if self._failed and error is None:
            sys.exit(1)

    def end_bar(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def on_failure(self, failure: Failure) -> None:
        self._failed += 1
        if self._failed <= _FAILURES_SHOWN:
            say(f"nbstream: {failure}")

    def on_total(self, rows: int) -> None:
        if self._bar:
            self._bar.update(self._task, total=rows)

    def on_done(self, rows: int) -> None:
        if self._bar:
            self._bar.advance(self._task, rows)

    def good(self, rows: Iterable[Row | Failure], *, keep_places: bool = False) -> Iterator[Row]:
        """Report the bad rows and pass the others on."""
        for row in rows:
            if type(row) is Row:
                yield row
            elif isinstance(row, Failure):
                self.on_failure(row)
                if keep_places:
                    yield Unreadable("classify", "", reason=str(row))
