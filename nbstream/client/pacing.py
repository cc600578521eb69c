"""Cut a stream of rows into batches: by size or, for a live stream, when it falls silent."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from nbstream.core.errors import NbstreamError
from nbstream.core.rows import Row
from nbstream.store import wire

logger = logging.getLogger(__name__)

_SILENCE_SECONDS = 0.005
_LONGEST_WAIT_SECONDS = 0.2


class Pacer:
    """Gives `send` each full batch. With `on_idle`, also what a pause in the stream leaves waiting.

    The rows are drawn in the caller's thread, since a generator may belong to it. A second thread
    watches for silence; `send` and `on_idle` are called from either, one at a time.
    """

    def __init__(
        self,
        size: int,
        characters: int,
        send: Callable[[list[Row]], None],
        on_idle: Callable[[], None] | None = None,
    ) -> None:
        self._size, self._characters, self._send, self._on_idle = size, characters, send, on_idle
        self._waiting: list[Row] = []
        self._sent_at = time.monotonic()
        self._lock = threading.Lock()
        self._error: BaseException | None = None

    def run(self, rows: Iterable[Row]) -> list[Row]:
        """Give the last rows, which fill no batch and are not sent."""
        ended = threading.Event()
        watcher = threading.Thread(target=self._watch, args=[ended], daemon=True)
        if self._on_idle:
            watcher.start()
        waiting, size, most, characters = self._waiting, self._size, self._characters, 0
        try:
            for row in rows:
                waiting.append(row)
                characters += len(row.text or "")
                if row.meta is not None:
                    characters += len(wire.encode_metas([row.meta]))
                if len(waiting) >= size or characters >= most or self._error:
                    with self._lock:
                        self._flush()
                    characters = 0
        finally:
            ended.set()
        with suppress(RuntimeError):  # never started
            watcher.join()
        if self._error:
            raise self._error
        return waiting

    def _flush(self) -> None:
        if self._error:
            raise self._error
        if batch := self._waiting[:]:
            del self._waiting[: len(batch)]  # the other thread may have added more
            self._send(batch)
        self._sent_at = time.monotonic()

    def _watch(self, ended: threading.Event) -> None:
        seen = None
        while self._on_idle and not ended.wait(_SILENCE_SECONDS):
            with self._lock:
                now = len(self._waiting), self._sent_at
                if now == seen or time.monotonic() - self._sent_at > _LONGEST_WAIT_SECONDS:
                    try:
                        self._flush()
                        self._on_idle()
                    except BaseException as error:  # noqa: BLE001  # raised again in the caller's thread
                        self._error = error
                        if isinstance(error, NbstreamError):  # the next row may be long in coming
                            logger.warning("The stream ends at its next row: %s", error)
                        return
                seen = now
