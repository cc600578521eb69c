"""Read the predictions for pushed texts."""

from collections.abc import Iterator

from nbstream.batches import Queues, Watch
from nbstream.predictions import Prediction, Predictions
from nbstream.store import keys, scripts, wire

_PAGE = 1000
_POLL_MILLISECONDS = 200


class ResultReader:
    """A group's place in a model's results. One reader at a time should use a group."""

    def __init__(self, queues: Queues, group: str) -> None:
        self._queues, self._group = queues, group
        self._connection, self._model = queues.connection, queues.model

    def acknowledge(self, position: int) -> list[int] | None:
        """Record that all up to `position` was handled. Give the group's position and the newest."""
        span = scripts.run(self._connection, "read_results", self._model, self._group, position)
        return list(span) if span else None

    def pages(self, *, follow: bool) -> Iterator[tuple[int, list[Prediction]]]:
        """(position before the page, its predictions). Asking for the next acknowledges the last."""
        stream, end = keys.results(self._model), None
        open_batches = keys.open_batches(self._model, "classify")
        # Without `follow`, the end is the answer to the last text that had been pushed at the start.
        last_pushed = int(self._connection.hget(keys.totals(), "rows") or 0)
        watch = Watch(self._queues)
        while True:
            unanswered = self._connection.zcount(open_batches, 0, last_pushed)
            position, newest = self.acknowledge(0) or (0, 0)
            if not follow and not unanswered:
                end = newest if end is None else min(end, newest)
                if position >= end:
                    return
            if not (
                read := self._connection.xread(
                    {stream: position}, count=1, block=_POLL_MILLISECONDS
                )
            ):
                if end is not None:
                    return
                if unanswered and not follow:
                    watch.check()
                continue
            [(entry_id, entry)] = read[0][1]
            predictions = Predictions.of_pushed(wire.unpack_reply(entry[b"predictions"]))
            before = int(entry_id.partition(b"-")[0]) - len(predictions)
            for first in range(max(0, position - before), len(predictions), _PAGE):
                page = predictions[first : first + _PAGE]
                yield before + first, page
                self.acknowledge(before + first + len(page))

    def predictions(self, *, follow: bool) -> Iterator[Prediction]:
        """One at a time. If the caller stops early, the one in hand comes again next time."""
        for position, page in self.pages(follow=follow):
            for handled, prediction in enumerate(page, position):
                try:
                    yield prediction
                except GeneratorExit:
                    self.acknowledge(handled)
                    raise
