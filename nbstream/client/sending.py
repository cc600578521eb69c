"""Send streams of rows to be learned or classified, and wait for them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from nbstream.client.columns import text_batches
from nbstream.client.in_flight import InFlight
from nbstream.client.pacing import Pacer
from nbstream.client.predictions import Predictions
from nbstream.client.submitter import Submitter
from nbstream.core.errors import Failure, RowError
from nbstream.core.notes import Notes
from nbstream.core.observer import Observer
from nbstream.core.rows import Row
from nbstream.store import wire
from nbstream.store.room import Sizes

_ROWS_THAT_EARN_A_FIT = 1000


def _report(rows: Sequence[Row], replies: Iterable[wire.Reply], observer: Observer) -> None:
    for reply in replies:
        for outcome, places in reply.outcomes.items():
            observer.on_outcome(outcome, list(map(rows.__getitem__, places)))
        for place, reason in reply.failures.items():
            observer.on_failure(Failure(rows[place].position, reason, rows[place].source))
    observer.on_done(len(rows))


def learn(
    submitter: Submitter,
    rows: Iterable[Row],
    sizes: Sizes,
    observer: Observer,
    *,
    live: bool = False,
    refit: bool = False,
    is_shared: bool = False,
) -> None:
    """Learn or forget `rows`, and tell `observer` what became of them.

    The call returns with the blend up to date. Only a small one that does not ask to `refit` leaves
    that for later when the workers have other work waiting.
    """
    in_flight, sent = InFlight(submitter, "learn"), 0

    def send(part: list[Row], then: wire.Refit = "no") -> None:
        nonlocal sent
        sent += len(part)
        batch = wire.Batch.of(part, refit=then, is_shared=is_shared)
        in_flight.send(batch, partial(_report, part, observer=observer))

    rest = Pacer(sizes.learn, sizes.characters, send, in_flight.land if live else None).run(rows)
    if total := sent + len(rest):
        send(rest, "yes" if refit or total >= _ROWS_THAT_EARN_A_FIT else "if_cheap")
        in_flight.land()
        submitter.connection.confirm_written()


def _classify_rows(
    submitter: Submitter,
    rows: Iterable[Row],
    on_replies: Callable[[list[Row], list[wire.Reply]], None],
    *,
    live: bool,
    explain: bool,
) -> None:
    sizes = submitter.sizes(rows)
    in_flight = InFlight(submitter, "classify", sizes.labels)

    def send(part: list[Row]) -> None:
        deletions = [row for row in part if row.action == "forget"]
        if texts := [row for row in part if row.action != "forget"] if deletions else part:
            in_flight.send(wire.Batch.of(texts, explain=explain), partial(on_replies, texts))
        if deletions:  # A feed's deleted posts must not stay remembered.
            submitter.submit("learn", wire.Batch.pushed("learn", deletions), awaited=False)

    size = sizes.explain if explain else sizes.classify
    if rest := Pacer(size, sizes.characters, send, in_flight.land if live else None).run(rows):
        send(rest)
    in_flight.land()


def _predictions(rows: Sequence[Row], replies: Sequence[wire.Reply]) -> Predictions:
    ids, metas = [row.id for row in rows], [row.meta for row in rows]
    return Predictions(replies, ids, metas, wire.tags_in([row.notes for row in rows]))


def classify_together(submitter: Submitter, rows: list[Row], *, explain: bool) -> Predictions:
    """A text that fails gets no label, with the reason."""
    replies: list[wire.Reply] = []
    _classify_rows(
        submitter, rows, lambda _, more: replies.extend(more), live=False, explain=explain
    )
    return _predictions(rows, replies)


def classify(
    submitter: Submitter,
    rows: Iterable[Row],
    observer: Observer,
    on_predictions: Callable[[list[Row], Predictions], None],
    *,
    live: bool,
    explain: bool,
) -> None:
    def deliver(part: list[Row], replies: list[wire.Reply]) -> None:
        on_predictions(part, _predictions(part, replies))
        _report(part, replies, observer)

    _classify_rows(submitter, rows, deliver, live=live, explain=explain)


def classify_columns(
    submitter: Submitter,
    texts: Iterable[Any],
    ids: Iterable[Any] | None,
    tags: Iterable[Any] | None,
    *,
    explain: bool,
) -> Predictions:
    sizes = submitter.sizes(texts)
    in_flight = InFlight(submitter, "classify", sizes.labels)
    replies, failures = list[wire.Reply](), list[Failure]()
    all_ids, all_notes = list[str | None](), list[Notes]()
    sent = 0

    def gather(first: int, more: list[wire.Reply]) -> None:
        replies.extend(more)
        failures.extend(Failure(first + row, why) for r in more for row, why in r.failures.items())

    size = sizes.explain if explain else sizes.classify
    for part, own_ids, notes in text_batches(texts, ids, tags, size, sizes.characters):
        named = own_ids if any(own_ids) else []
        batch = wire.Batch(part, ids=named, notes=wire.shortened(notes), explain=explain)
        in_flight.send(batch, partial(gather, sent))
        all_ids += own_ids
        all_notes += notes
        sent += len(part)
    in_flight.land()
    predictions = Predictions(replies, all_ids, (), wire.tags_in(all_notes))
    if failures:
        raise RowError(failures, predictions)
    return predictions
