"""Queue failed rows again."""

from nbstream import sending
from nbstream.batches import Queues
from nbstream.observer import Observer
from nbstream.rows import Row
from nbstream.schema import PushReport
from nbstream.store import failed, keys, wire


def retry_failed(queues: Queues) -> PushReport:
    connection, model = queues.connection, queues.model
    # A row still queued may supersede a failed one, which a retry must not bring back over it.
    if connection.exists(keys.open_batches(model, "learn")):
        queues.replies(queues.submit("learn", wire.Batch.of([]), awaited=True))
    kept = [row for row in failed.read(connection, model) if row.action != "unreadable"]
    rows = [Row(row.text, row.label, row.id, row.meta) for row in kept]
    report = sending.push(queues, rows, Observer())
    failed.discard(connection, model, kept)
    return report
