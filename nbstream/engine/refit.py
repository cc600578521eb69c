"""Decide when the blend is refitted, and refit it from the ledger."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np

from nbstream.engine.replica import Replica
from nbstream.model import fitting
from nbstream.model.blend import Blend, Surprise
from nbstream.model.fairness import grouped
from nbstream.model.held_out import Sample, sample_size
from nbstream.model.regression import GiveWay
from nbstream.model.tally import NO_COUNTS
from nbstream.store import counts, fits, ledger, log, wire
from nbstream.store.fits import Fit, Progress
from nbstream.store.lease import Lease, LeaseLostError
from nbstream.store.ledger import Entry
from nbstream.text.fingerprint import copy_fields, fingerprints, in_holdout

_STALE_SHARE = 0.1
_MOST_SKEW = 10_000  # The labels may grow by a hundredth, on average.
_TEXTS_PER_FIT, _FEWEST_TEXTS_PER_FIT = 300, 10
_LABELS_PER_TEXT = (
    10  # A fit's cost grows with the labels, so a model with many waits for more texts.
)
_SURPRISING = 2.5  # This many standard deviations.
_FEWEST_FAIR = 100
_ONE_SIDED = 0.9

_TIME_SHARE, _BULK_TIME_SHARE = 1 / 10, 1 / 30
_BURST_SECONDS = 5  # Quick fits in a row are let off this much waiting.


class Load(IntEnum):
    """What else the workers have to do. Only when there is something does the clock hold a fit back."""

    NONE = 0
    QUEUED = 1
    BULK = 2


def _is_outdated(replica: Replica, progress: Progress) -> bool:
    """Whether the steady blend is not for these labels, or the ledger has changed too much since."""
    fit, classifier = replica.fit, replica.classifier
    if not (fit.steady and fit.steady.describes(classifier.labels, classifier.shares)):
        return True
    # Chosen texts all pull the counts one way, so a few move the scores as much as many fair ones.
    is_skewed = progress.skew - fit.steady_at.skew > _MOST_SKEW * len(classifier.labels)
    return is_skewed or progress.changes - fit.steady_at.changes > _STALE_SHARE * fit.texts


def _is_stale(replica: Replica, progress: Progress, surprise: Surprise, *, thrifty: bool) -> bool:
    fit, labels = replica.fit, len(replica.classifier.labels)
    if not replica.classifier.algorithm.is_fitted or labels < 2:
        return fit.blend is not None
    changes, fewest = progress.changes - fit.at.changes, max(_FEWEST_TEXTS_PER_FIT, labels)
    if _is_outdated(replica, progress):
        return not thrifty or changes * _LABELS_PER_TEXT >= labels
    return (
        changes >= max(_TEXTS_PER_FIT, _FEWEST_TEXTS_PER_FIT * labels)
        or progress.retracted - fit.at.retracted >= fewest
        or (changes >= fewest and surprise.deviations > _SURPRISING)
    )


def is_stale(replica: Replica, *, thrifty: bool = False) -> bool:
    """Whether the labels call for a refit. If `thrifty`, enough must have come to be worth its cost."""
    return _is_stale(replica, replica.progress, replica.surprise, thrifty=thrifty)


def may_be_stale_after(replica: Replica, books: wire.Bookkeeping, surprise: Surprise) -> bool:
    """Whether a step that is about to be committed could call for a refit."""
    texts = replica.classifier.texts
    if any(
        abs(change.texts) > _STALE_SHARE * texts.get(label, 0)
        for label, change in books.labels.items()
    ):
        return replica.classifier.algorithm.is_fitted
    totals = {
        name: getattr(replica.progress, name) + books.counters.get(name, 0)
        for name in Progress.__struct_fields__
    }
    return _is_stale(replica, Progress(**totals), surprise, thrifty=False)


def has_time(replica: Replica, load: Load) -> bool:
    """Whether a fit would keep within the share of time that fits may take from other work."""
    fit, now = replica.fit, replica.now()
    due = fit.made_at + fit.seconds / _BULK_TIME_SHARE if load == Load.BULK else fit.next_at
    return load == Load.NONE or now >= due or now < fit.made_at  # Redis's clock can step back.


def _sample(replica: Replica, entries: Sequence[Entry]) -> Sample:
    settings, texts = replica.model.settings, [entry.text for entry in entries]
    prints = fingerprints(replica.tokeniser(texts))
    copies = [
        count or 1
        for count in counts.copies(
            replica.connection, replica.model.generation, copy_fields(prints)
        )
    ]
    if settings.strict_holdout:  # These texts gave no counts, so there is nothing to leave out.
        copies = (~in_holdout(prints, settings.holdout) * copies).tolist()
    return Sample(texts, [entry.label for entry in entries], copies)


def _is_varied(chosen: Sequence[Entry]) -> bool:
    """Whether chosen texts are more than one label's, and more than corrections alone."""
    commonest = max(Counter(entry.label for entry in chosen).values(), default=0)
    corrections = sum(entry.label != entry.predicted for entry in chosen)
    return max(commonest, corrections) < _ONE_SIDED * len(chosen)


def _steady(replica: Replica, give_way: GiveWay) -> Blend:
    size = sample_size(replica.classifier)
    entries = ledger.sample(replica.connection, replica.model.generation, size)
    fair = [entry for entry in entries if not entry.chosen]
    # A model that was taught almost wholly from the review list has nothing better to go by.
    if len(fair) < _FEWEST_FAIR and _is_varied([entry for entry in entries if entry.chosen]):
        fair = entries
    return fitting.fit_steady(replica.classifier, _sample(replica, fair), give_way)


def _followed(replica: Replica, steady: Blend, give_way: GiveWay) -> Blend:
    wanted = min(fitting.LATEST_TEXTS, sample_size(replica.classifier))
    for count in (wanted, min(ledger.LATEST_KEPT, 5 * wanted)):
        latest = ledger.latest(replica.connection, replica.model.generation, count)
        mixed = np.flatnonzero(~grouped([entry.label for entry in latest]))[-wanted:].tolist()
        if len(latest) < count or 2 * len(mixed) >= wanted:
            break
    arrivals = np.array([latest[place].arrival for place in mixed], np.int64)
    existed = arrivals[:, None] >= [replica.labels[label].since for label in steady.labels]
    sample = _sample(replica, [latest[place] for place in mixed])
    return fitting.follow(replica.classifier, steady, sample, existed, give_way)


def refit(replica: Replica, give_way: Callable[[], object]) -> Fit:
    """Bring the blend up to date. The batch must have the turn, so that ledger and replica agree."""
    started, tip, last = time.process_time(), replica.tip, replica.fit

    def give_way_unchanged() -> None:
        give_way()
        if replica.tip != tip:
            raise LeaseLostError

    if len(replica.classifier.labels) < 2:
        return Fit(at=replica.progress)
    steady, steady_at, texts = last.steady, last.steady_at, last.texts
    if steady is None or _is_outdated(replica, replica.progress):
        steady = _steady(replica, give_way_unchanged)
        steady_at, texts = replica.progress, replica.texts
    blend = _followed(replica, steady, give_way_unchanged)
    seconds, now = time.process_time() - started, replica.now()
    next_at = min(max(last.next_at, now - _BURST_SECONDS), now) + seconds / _TIME_SHARE
    return Fit(blend, replica.progress, steady, steady_at, texts, next_at, seconds, now)


def record(lease: Lease, replica: Replica, fit: Fit) -> None:
    """Store a fit. The log gets an empty entry, which tells the other replicas to look again."""
    generation = replica.model.generation
    with lease.begin_commit(generation, replica.place.tip) as commit:
        commit.bookkeeping.state = fits.encode(fit=fit, surprise=Surprise())
        logged = log.append(commit, generation, replica.place, NO_COUNTS)
        lease.record([], wire.Reply(), commit.end, keep_failed={}, last=False)
    if generation == lease.generation:
        lease.tip = logged.place.tip
