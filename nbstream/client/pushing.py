"""Queue rows without waiting for them."""

import logging
import time
from collections.abc import Iterable
from dataclasses import replace

from nbstream.client.pacing import Pacer
from nbstream.client.submitter import Submitter, UnreadResultsError
from nbstream.core.errors import OverloadedError
from nbstream.core.mixing import split_mixed
from nbstream.core.observer import Observer
from nbstream.core.rows import QueueName, Row
from nbstream.store import wire
from nbstream.store.failed import Failures
from nbstream.store.room import Sizes

logger = logging.getLogger(__name__)


class Pusher:
    """While unread results keep texts out, labels go on, and the call ends with an error.

    A `live` stream ends as soon as it has brought no label for the timeout.
    """

    def __init__(
        self,
        submitter: Submitter,
        sizes: Sizes,
        observer: Observer,
        *,
        live: bool = False,
        urgent: bool = False,
    ) -> None:
        self._submitter, self._sizes, self._observer = submitter, sizes, observer
        self._live, self._urgent = live, urgent
        self._refusal: UnreadResultsError | None = None
        self._refused, self._label_at = 0, 0.0

    def push(self, rows: Iterable[Row]) -> None:
        size = min(self._sizes.learn, self._sizes.classify)
        on_idle = (lambda: None) if self._live else None
        self._send(Pacer(size, self._sizes.characters, self._send, on_idle).run(rows))
        self._raise_refusal()

    def _raise_refusal(self) -> None:
        if self._refusal:
            raise OverloadedError(
                f"{self._refusal}. {self._refused:,} texts were not queued, but every label was"
            )

    def _send(self, mixed: list[Row]) -> None:
        for queue, part in split_mixed(mixed):
            try:
                self._submit(queue, part)
            except UnreadResultsError as error:
                if not self._refusal:
                    logger.warning("Only labels are being queued: %s", error)
                    self._label_at = time.monotonic()
                self._refusal, self._refused = error, self._refused + len(part)
                if self._live and time.monotonic() - self._label_at > self._submitter.timeout:
                    self._raise_refusal()
        self._submitter.connection.confirm_written()

    def _submit(self, queue: QueueName, part: list[Row]) -> None:
        submitter, batch = self._submitter, wire.Batch.pushed(queue, part)
        if queue == "learn":
            self._label_at = time.monotonic()
        elif self._refusal:
            submitter = replace(submitter, timeout=0)
        submitter.submit(
            queue, batch, awaited=False, urgent=self._urgent, labels=self._sizes.labels
        )
        forgetting = [part[place] for place, action in batch.actions.items() if action == "forget"]
        self._observer.on_outcome(
            queue, [row for row in part if row.action != "forget"] if forgetting else part
        )
        self._observer.on_outcome("forget", forgetting)
        self._observer.on_done(len(part))


def retry_failed(submitter: Submitter, observer: Observer) -> None:
    # A row still queued may supersede a failed one, which a retry must not bring back over it.
    submitter.await_queued()
    failures = Failures(submitter.connection, submitter.model)
    rows = [row for failed in failures.rows if (row := failed.row())]
    Pusher(submitter, submitter.sizes(rows), observer).push(rows)
    failures.discard(unreadable_too=False)
