"""Turn the entries that other programs push onto an inbox into batches."""

from nbstream.core.admission import have_several_labels, teaches_nothing
from nbstream.core.errors import InputError
from nbstream.core.mixing import split_mixed
from nbstream.core.reports import FailedRow
from nbstream.core.rows import Row, canonical_row, parse_json
from nbstream.core.settings import Settings
from nbstream.store import inboxes, models, room, wire
from nbstream.store.connection import Connection

_KEPT_OF_UNREADABLE = 10_000


class Inbox:
    def __init__(self, connection: Connection, model: str) -> None:
        self._connection, self._model = connection, model
        self._count = 50

    def take(self) -> bool:
        """Move the oldest entries into batches. Give whether this worker moved any."""
        taken, entries = peeked = inboxes.peek(self._connection, self._model, self._count)
        if not entries:
            return False
        sizes = room.sizes(self._connection, self._model)
        fitting = len(entries) * sizes.characters // (1 + sum(map(len, entries)))
        self._count = max(1, min(sizes.classify, 10 * self._count, fitting))
        rows, unreadable = _parse(entries, taken)
        batches = []
        for queue, part in split_mixed(rows):
            batch = wire.Batch.pushed(queue, part)
            header = wire.Header.of(
                queue, batch, packed := wire.pack(batch), sizes.labels, awaited=False
            )
            batches.append((header, packed))
        if not models.generation_of(self._connection, self._model):
            models.create(
                self._connection, self._model, Settings(multi_label=have_several_labels(rows))
            )
        return inboxes.take(self._connection, self._model, peeked, batches, unreadable)


def _parse(entries: list[bytes], taken: int) -> tuple[list[Row], list[FailedRow]]:
    """A label that the model cannot take is left to fail in its batch, so that it can be retried."""
    rows, unreadable = [], []
    for number, entry in enumerate(entries, taken + 1):
        line = entry.decode(errors="replace")
        try:
            if not teaches_nothing(row := canonical_row(parse_json(line))):
                rows.append(row)
        except InputError as error:
            reason = f"inbox entry {number}: {error}"
            unreadable.append(FailedRow.unreadable(number, reason, line[:_KEPT_OF_UNREADABLE]))
    return rows, unreadable
