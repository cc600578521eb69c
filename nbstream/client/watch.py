"""Say why an answer is late, and end a wait that is getting nowhere."""

import logging
import time

from nbstream.client.link import Link
from nbstream.core.errors import COMPILING, ModelError, UnavailableError
from nbstream.store import batches, models
from nbstream.store.batches import Status

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 2.5
# A worker that has just started can be alive this long before it takes a batch.
_STARTING_SECONDS = 10
_MANY_DEATHS = 3


class WorkerWatch:
    """Call `check` often while waiting for the workers to do `batch`, or anything for `model`."""

    def __init__(self, link: Link, model: str, timeout: float, batch: str = "") -> None:
        self._link, self._model, self._timeout, self._batch = link, model, timeout, batch
        self._well_at, self._steps = time.monotonic(), -1
        self._said: set[str] = set()

    def note_progress(self) -> None:
        self._well_at = time.monotonic()

    def check(self) -> None:
        status = batches.status(self._link.connection, self._model, self._batch)
        if self._batch and not status.is_known:
            raise ModelError(
                f"model {self._model!r} was dropped, or Redis lost the batch; send it again"
            )
        if status.refusal:  # This raises if no worker of this release could serve the model.
            models.find(self._link.connection, self._model)
        if not status.workers:
            self._link.revive()
        if status.is_compiling:
            self._say_once(COMPILING)
        elif status.is_paused:
            self._say_once("Learning waits while `check` or `export` reads the model")
        obstacle, allowed = self._obstacle(status)
        self._steps, waited = status.steps, time.monotonic() - self._well_at
        if not obstacle:
            self.note_progress()
        elif waited >= allowed:
            raise UnavailableError(f"{obstacle}. What was sent stays queued")
        elif waited >= (_STARTING_SECONDS if self._may_be_starting(status) else _QUIET_SECONDS):
            self._say_once(f"{obstacle[0].upper()}{obstacle[1:]}. Waiting")

    def _may_be_starting(self, status: Status) -> bool:
        """Whether a worker may just be slow to start, so that advice would be wrong."""
        is_expected = status.workers or self._link.is_embedded
        return bool(is_expected) and not (status.is_suspended or status.trouble or status.refusal)

    def _obstacle(self, status: Status) -> tuple[str, float]:
        """What keeps the workers from this model, if anything does, and how long to bear it."""
        if status.is_suspended:
            return "the workers are suspended; run `rq resume`", self._timeout
        if status.is_compiling and status.workers and not status.trouble:
            return "", 0
        is_idle = not (status.leases or status.is_paused or status.steps != self._steps >= 0)
        if status.trouble and (status.deaths >= _MANY_DEATHS or not status.workers or is_idle):
            doing = f" on model {self._model!r}" if status.deaths else ""
            return f"workers keep dying{doing}: the last {status.trouble}", self._timeout
        if not status.workers:
            return (
                "no worker is running; start one with `nbstream worker` on the same Redis URL",
                self._timeout,
            )
        if status.deaths >= _MANY_DEATHS:
            return (
                f"workers keep failing on model {self._model!r}; their logs say why",
                self._timeout,
            )
        with_start = max(self._timeout, _STARTING_SECONDS)
        if status.refusal:
            return f"the workers cannot serve the model: {status.refusal}", with_start
        if is_idle:
            return "no worker takes the batch; see that one listens to each queue", with_start
        return "", 0

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.warning(message)
