"""Turn the entries that other programs push onto an inbox into batches."""

import time

from nbstream.batch_sizes import CLASSIFY_ROWS, split_mixed
from nbstream.errors import InputError
from nbstream.rows import Row, canonical_row, parse_json
from nbstream.schema import FailedRow, Settings
from nbstream.store import failed, models, scripts, wire
from nbstream.store.connection import Redis

_BYTES_AT_ONCE = 1 << 20
_KEPT_OF_UNREADABLE = 10_000


class Inbox:
    def __init__(self, connection: Redis, model: str) -> None:
        self._connection, self._model = connection, model
        self._count = 50

    def take(self) -> bool:
        """Move the oldest entries into batches. Give whether this worker moved any."""
        taken, entries = scripts.run(self._connection, "peek_inbox", self._model, self._count)
        if not entries:
            return False
        fitting = len(entries) * _BYTES_AT_ONCE // (1 + sum(map(len, entries)))
        self._count = max(1, min(CLASSIFY_ROWS, 10 * self._count, fitting))
        rows, unreadable = _parse(entries, taken)
        batches: list[bytes] = []
        for lane, part in split_mixed(rows):
            batch = wire.Batch.of(part, with_meta=lane == "classify", refit="if_cheap")
            batches += [wire.pack(wire.Header.of(lane, batch, awaited=False)), wire.pack(batch)]
        if not models.generation_of(self._connection, self._model):
            models.create(self._connection, self._model, Settings())
        arguments = [taken, len(entries), wire.pack(failed.encode(unreadable)), *batches]
        return bool(scripts.run(self._connection, "take_inbox", self._model, *arguments))


def _parse(entries: list[bytes], taken: int) -> tuple[list[Row], list[FailedRow]]:
    rows, unreadable = [], []
    for number, entry in enumerate(entries, taken + 1):
        line = entry.decode(errors="replace")
        try:
            row = canonical_row(parse_json(line))
            if not (row.label and row.is_blank):
                rows.append(row)
        except InputError as error:
            kept, reason = line[:_KEPT_OF_UNREADABLE], f"inbox entry {number}: {error}"
            unreadable.append(
                FailedRow(
                    number=number, action="unreadable", reason=reason, time=time.time(), text=kept
                )
            )
    return rows, unreadable
