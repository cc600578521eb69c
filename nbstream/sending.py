"""Send streams of rows to be learned, classified or pushed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from nbstream.batch_sizes import CLASSIFY_ROWS, EXPLAIN_ROWS, LEARN_ROWS, split_mixed
from nbstream.batches import Flight, Queues
from nbstream.columns import text_batches
from nbstream.errors import Failure, InputError, RowError
from nbstream.observer import Observer
from nbstream.pacing import Pacer
from nbstream.predictions import Predictions
from nbstream.rows import LabelGuard, Row, TooManyLabelsError
from nbstream.schema import PushReport, Settings
from nbstream.store import wire

_ROWS_THAT_EARN_A_FIT = 1000


class Intake(NamedTuple):
    settings: Settings
    guard: LabelGuard
    texts: int


def _report(rows: Sequence[Row], replies: Iterable[wire.Reply], observer: Observer) -> None:
    for reply in replies:
        for place, reason in reply.failures.items():
            observer.on_failure(Failure(rows[place].position, reason, rows[place].source))
    observer.on_done(len(rows))


def admitted(
    rows: Iterable[Row],
    guard: LabelGuard,
    counters: Counter[str],
    observer: Observer,
    *,
    mixed: bool,
) -> Iterator[Row]:
    """Skip rows that have nothing to teach, and refuse labels that the model cannot take."""
    admit = cache(guard.admit)
    for row in rows:
        if not mixed:
            row.meta = None
        if row.label is None:
            if mixed or row.text is None:
                yield row
            else:
                counters["skipped"] += 1
        elif row.is_blank:
            counters["skipped"] += 1
        else:
            try:
                row.label = admit(row.label)
            except TooManyLabelsError as error:
                raise InputError(str(Failure(row.position, str(error), row.source))) from None
            except InputError as error:
                observer.on_failure(Failure(row.position, str(error), row.source))
            else:
                yield row


def learn(
    queues: Queues,
    rows: Iterable[Row],
    observer: Observer,
    intake: Intake,
    *,
    live: bool = False,
    refit: bool = False,
    scored: bool = True,
) -> Counter[str]:
    """Learn or forget `rows`, and sum what became of them.

    The call returns with the blend up to date. Only a small one that does not ask to `refit` leaves
    that for later when the workers have other work waiting.
    """
    flight, counters, sent = Flight(queues, "learn"), Counter[str](), 0

    def count(part: list[Row], replies: list[wire.Reply]) -> None:
        for reply in replies:
            for outcome, places in reply.outcomes.items():
                counters[outcome] += len(places)
                observer.on_outcome(outcome, (part[place] for place in places))
        _report(part, replies, observer)

    def send(part: list[Row], then: wire.Refit = "no") -> None:
        nonlocal sent
        sent += len(part)
        batch = wire.Batch.of(part, refit=then, scored=scored)
        flight.send(batch, partial(count, part))

    rest = Pacer(LEARN_ROWS, send, flight.land if live else None).run(rows)
    if total := sent + len(rest):
        large = total >= min(_ROWS_THAT_EARN_A_FIT, intake.texts / 2)
        send(rest, "yes" if refit or large else "if_cheap")
    flight.land()
    return counters


def classify(
    queues: Queues,
    rows: Iterable[Row],
    observer: Observer,
    on_predictions: Callable[[list[Row], Predictions], None],
    *,
    live: bool = False,
    explain: bool = False,
) -> None:
    """Give `on_predictions` each batch of rows with its predictions, in input order."""
    flight = Flight(queues, "classify")

    def deliver(part: list[Row], ids: list[str | None], replies: list[wire.Reply]) -> None:
        on_predictions(part, Predictions(replies, ids, [row.meta for row in part]))
        _report(part, replies, observer)

    def send(part: list[Row]) -> None:
        batch = wire.Batch.of(part, explain=explain)
        batch.labels = []
        flight.send(batch, partial(deliver, part, batch.ids))

    size = EXPLAIN_ROWS if explain else CLASSIFY_ROWS
    if rest := Pacer(size, send, flight.land if live else None).run(rows):
        send(rest)
    flight.land()


def classify_columns(
    queues: Queues, texts: Iterable[Any], ids: Iterable[Any] | None, *, explain: bool
) -> Predictions:
    flight, replies, all_ids = Flight(queues, "classify"), list[wire.Reply](), list[str | None]()
    failures: list[Failure] = []

    def gather(first: int, more: list[wire.Reply]) -> None:
        replies.extend(more)
        failures.extend(Failure(first + row, why) for r in more for row, why in r.failures.items())

    sent = 0
    for part, part_ids in text_batches(texts, ids, EXPLAIN_ROWS if explain else CLASSIFY_ROWS):
        batch = wire.Batch(part, ids=part_ids if any(part_ids) else [], explain=explain)
        flight.send(batch, partial(gather, sent))
        all_ids += part_ids
        sent += len(part)
    flight.land()
    predictions = Predictions(replies, all_ids)
    if failures:
        raise RowError(failures, predictions)
    return predictions


def push(
    queues: Queues,
    rows: Iterable[Row],
    observer: Observer,
    *,
    live: bool = False,
    urgent: bool = False,
) -> PushReport:
    counters = Counter[str]()

    def send(mixed: list[Row]) -> None:
        for lane, part in split_mixed(mixed):
            batch = wire.Batch.of(part, with_meta=lane == "classify", refit="if_cheap")
            queues.submit(lane, batch, awaited=False, urgent=urgent)
            forgetting = [row for row in part if row.forgets]
            others = [row for row in part if not row.forgets] if forgetting else part
            for outcome, own in ((lane, others), ("forget", forgetting)):
                counters[outcome] += len(own)
                observer.on_outcome(outcome, own)
            observer.on_done(len(part))

    send(Pacer(CLASSIFY_ROWS, send, (lambda: None) if live else None).run(rows))
    return PushReport.model_validate(counters)
