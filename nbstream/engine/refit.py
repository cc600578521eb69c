"""Decide when the blend and the thresholds' cuts are refitted, and refit them from the ledger."""

import time
from collections.abc import Callable, Mapping
from enum import IntEnum

import numpy as np
from msgspec.structs import replace

from nbstream.core.reports import Curves
from nbstream.engine import sampling
from nbstream.engine.replica import Replica
from nbstream.model import fitting
from nbstream.model.blend import DEFAULT_BLEND, Surprise
from nbstream.model.cuts import Scored, by_key
from nbstream.model.held_out import scored
from nbstream.model.shares import correction_of
from nbstream.model.tally import SomeCounts
from nbstream.store import fits, log, wire, writes
from nbstream.store.fits import Fit, Progress
from nbstream.store.lease import Lease, LeaseLostError

_STALE_SHARE = 0.1
_MOST_SKEW = 10_000  # The labels may grow by a hundredth, on average.
_TEXTS_PER_FIT, _FEWEST_TEXTS_PER_FIT = 300, 10
# A fit's cost grows with the labels, so a model with many waits for more texts.
_LABELS_PER_TEXT = 10
_SURPRISING = 2.5  # This many standard deviations.
# For recent cuts, a text counts e times less with every so many that came after it.
_CUT_MEMORY = 400

_TIME_SHARE, _BULK_TIME_SHARE = 1 / 10, 1 / 30
_BURST_SECONDS = 5  # Quick fits in a row are let off this much waiting.


class Load(IntEnum):
    """What else the workers have to do. Only when there is something does the clock hold a fit back."""

    NONE = 0
    QUEUED = 1
    BULK = 2


def _is_ever_fitted(replica: Replica, fit: Fit) -> bool:
    return replica.classifier.algorithm.is_fitted or bool(fit.targets)


def _has_something_to_fit(replica: Replica, fit: Fit) -> bool:
    return len(replica.classifier.labels) > 1 and _is_ever_fitted(replica, fit)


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
    if not _has_something_to_fit(replica, fit):
        return fit.blend is not None
    changes = progress.changes - fit.at.changes
    fewest = max(_FEWEST_TEXTS_PER_FIT, labels)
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


def may_be_stale_after(replica: Replica, books: writes.Bookkeeping, surprise: Surprise) -> bool:
    """Whether a step that is about to be committed could call for a refit."""
    texts = replica.classifier.texts
    if any(
        abs(change.texts) > _STALE_SHARE * texts.get(label, 0)
        for label, change in books.labels.items()
    ):
        return _is_ever_fitted(replica, replica.fit)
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


def _by_recency(latest: Scored) -> Scored:
    return latest._replace(weights=np.exp(-np.arange(len(latest.weights))[::-1] / _CUT_MEMORY))


def refit(
    replica: Replica, give_way: Callable[[], object], targets: Mapping[str, float] | None = None
) -> Fit:
    """Bring the blend and the cuts up to date, for the model's `targets` or for new ones.

    The batch must have the turn, so that ledger and replica agree.
    """
    started = time.process_time()
    tip = replica.tip
    last = replica.fit
    classifier = replica.classifier

    def give_way_unchanged() -> None:
        give_way()
        if replica.tip != tip:
            raise LeaseLostError

    fit = replace(
        last, at=replica.progress, targets=dict(last.targets if targets is None else targets)
    )
    if not _has_something_to_fit(replica, fit):
        return Fit(at=fit.at, targets=fit.targets)
    wanted = by_key(fit.targets)
    held = None
    if fit.steady is None or fit.targets != last.targets or _is_outdated(replica, fit.at):
        held = sampling.uniform(replica, give_way_unchanged)
        fit.steady = fitting.fit_steady(classifier, held, give_way_unchanged)
        fit.steady_at, fit.texts = fit.at, replica.texts
    latest, existed = sampling.latest(replica, give_way_unchanged)
    fit.blend, has_changed = fit.steady, False
    if classifier.algorithm.is_fitted:
        fit.blend, has_changed = fitting.follow(fit.steady, latest, existed, give_way_unchanged)
    if held is not None:
        overall = scored(classifier, held, fit.blend)
        fit.steady_cuts = overall.cuts(wanted)
        fit.steady_correction = correction_of(overall)
    fit.cuts, fit.correction = fit.steady_cuts, fit.steady_correction
    recent = _by_recency(scored(classifier, latest, fit.blend))
    if has_changed or recent.refutes(fit.steady_cuts, wanted):
        fit.cuts = recent.cuts(wanted)
        fit.correction = correction_of(recent)
    fit.seconds = time.process_time() - started
    fit.made_at = replica.now()
    fit.next_at = (
        min(max(last.next_at, fit.made_at - _BURST_SECONDS), fit.made_at)
        + fit.seconds / _TIME_SHARE
    )
    return fit


def curves(replica: Replica, give_way: Callable[[], object]) -> Curves:
    """What each label's cuts would give. The batch must have the turn."""
    if len(replica.classifier.labels) < 2:
        return Curves()
    found = scored(
        replica.classifier, sampling.uniform(replica, give_way), replica.fit.blend or DEFAULT_BLEND
    ).curves()
    return Curves(labels={replica.labels[label].name: points for label, points in found.items()})


def record(lease: Lease, replica: Replica, fit: Fit) -> None:
    """Store a fit. The log gets an empty entry, which tells the other replicas to look again."""
    generation = replica.model.generation
    with lease.begin_commit(generation, replica.place.tip) as commit:
        commit.bookkeeping.state = fits.encode(fit=fit, surprise=Surprise())
        logged = log.append(commit, generation, replica.place, SomeCounts())
        lease.record([], wire.Reply(), commit.end, keep_failed={}, last=False)
    if generation == lease.generation:
        lease.tip = logged.place.tip
