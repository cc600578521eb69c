"""Read the predictions for pushed texts."""

from collections.abc import Iterator
from operator import length_hint

from nbstream.client.predictions import Prediction, Predictions
from nbstream.client.submitter import Submitter
from nbstream.store import batches, results

_PAGE = 1000
_POLL_SECONDS = 0.2


class ResultReader:
    """A group's place in a model's results. One reader at a time should use a group."""

    def __init__(self, submitter: Submitter, group: str) -> None:
        self._watch, self._group = submitter.watch(), group
        self._connection, self._model = submitter.connection, submitter.model

    def _acknowledge(self, read: int = 0) -> results.Span:
        return results.acknowledge(self._connection, self._model, self._group, read)

    def pages(self, *, follow: bool) -> Iterator[tuple[int, list[Prediction]]]:
        """Each page of predictions, after the number read before it. Asking for the next acknowledges it."""
        # Without `follow`, the end is the answer to the last text that had been pushed at the start.
        last_pushed, end = batches.last_row_number(self._connection), None
        while True:
            unanswered = batches.are_open(self._connection, self._model, "classify", last_pushed)
            read, newest = self._acknowledge()
            if not follow and not unanswered:
                end = newest if end is None else min(end, newest)
                if read >= end:
                    return
            if not (found := results.after(self._connection, self._model, read, _POLL_SECONDS)):
                if end is not None:
                    return
                if unanswered and not follow:
                    self._watch.check()
                continue
            predictions = Predictions.of_pushed(found[1])
            before = found[0] - len(predictions)
            for first in range(max(0, read - before), len(predictions), _PAGE):
                page = predictions[first : first + _PAGE]
                yield before + first, page
                self._acknowledge(before + first + len(page))
            self._watch.note_progress()

    def predictions(self, *, follow: bool) -> Iterator[Prediction]:
        """One at a time. If the caller stops early, the one in hand comes again next time."""
        for position, page in self.pages(follow=follow):
            rest = iter(page)
            try:
                yield from rest
            except GeneratorExit:
                self._acknowledge(position + len(page) - length_hint(rest) - 1)
                raise
