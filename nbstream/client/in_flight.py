"""Keep several batches on their way, and take their replies in order."""

from collections import deque
from collections.abc import Callable

from nbstream.client.submitter import Submitter
from nbstream.core.errors import MissingModelError
from nbstream.core.rows import QueueName
from nbstream.store import models, wire

OnReply = Callable[[list[wire.Reply]], None]


class InFlight:
    """Enough batches are out to keep every worker busy. The model has this many `labels`."""

    def __init__(self, submitter: Submitter, queue: QueueName, labels: int = 0) -> None:
        self._submitter, self._queue, self._labels = submitter, queue, labels
        self._out: deque[tuple[str, OnReply]] = deque()

    def send(self, batch: wire.Batch, on_reply: OnReply) -> None:
        submitter = self._submitter
        try:
            sent = submitter.submit(self._queue, batch, awaited=True, labels=self._labels)
        except MissingModelError:
            if self._queue == "learn":
                raise
            self.land()
            size = len(batch.texts)
            reason = models.nothing_learned(submitter.connection, submitter.model)
            on_reply([wire.Reply(size=size, reasons=dict.fromkeys(range(size), reason))])
        else:
            self._out.append((sent, on_reply))
            self.land(leaving=submitter.workers + 2)

    def land(self, leaving: int = 0) -> None:
        """Wait for replies until only so many batches are out."""
        while len(self._out) > leaving:
            batch, on_reply = self._out.popleft()
            on_reply(self._submitter.replies(batch))
