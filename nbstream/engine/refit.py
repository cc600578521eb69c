"""Decide when the blend is refitted, and refit it from the ledger."""

import time
from collections.abc import Callable

from nbstream.engine.replica import Fit, Replica
from nbstream.model.blend import Blend
from nbstream.model.fitting import fit_blend, sample_size
from nbstream.store import keys, ledger
from nbstream.store.lease import LeaseLostError
from nbstream.text.fingerprint import copy_fields, fingerprints, in_holdout

_STALE_SHARE = 0.1
_TIME_SHARE = 0.1
_RUSH_WAIT = 20  # while batches queue up, a fit waits this many more times its own length
_BURST_SECONDS = 0.5  # of waiting that quick fits in a row are let off
_LOAN_SECONDS = 5  # of waiting that fits may owe, where every text of the last one has gone


def is_stale(replica: Replica) -> bool:
    """Whether the labels, or a tenth of the ledger, have changed since the blend was fitted."""
    fit, labels = replica.fit, set(replica.classifier.labels)
    if replica.model.settings.algorithm != "auto" or len(labels) < 2:
        return fit.blend is not None
    changed = replica.changes - fit.changes
    return not fit.blend or fit.blend.labels.keys() != labels or changed > _STALE_SHARE * fit.texts


def _loan(replica: Replica) -> float:
    """A blend fitted while the labels drifted misleads once the ledger has turned over."""
    return _LOAN_SECONDS if replica.changes - replica.fit.changes >= replica.texts else 0


def is_due(replica: Replica, *, in_a_rush: bool = False) -> bool:
    """Whether it is stale, and a fit would keep within the share of time that fits may take."""
    next_at = replica.fit.next_at + in_a_rush * _RUSH_WAIT * replica.fit.seconds
    return is_stale(replica) and replica.now() + _loan(replica) >= next_at


def _blend(replica: Replica, give_way: Callable[[], object]) -> Blend:
    connection, generation, tip = replica.connection, replica.model.generation, replica.tip

    def give_way_unchanged() -> None:
        give_way()
        if replica.tip != tip:
            raise LeaseLostError

    sample = ledger.sample(connection, generation, sample_size(replica.classifier))
    settings, texts = replica.model.settings, [entry.text for entry in sample]
    prints = fingerprints(replica.tokeniser(texts))
    copies = [
        int(count or 1) for count in connection.hmget(keys.copies(generation), copy_fields(prints))
    ]
    if settings.strict_holdout:  # these texts gave no counts, so there is nothing to leave out
        copies = (~in_holdout(prints, settings.holdout) * copies).tolist()
    labels = [entry.label for entry in sample]
    return fit_blend(replica.classifier, texts, labels, copies, give_way_unchanged)


def refit(replica: Replica, give_way: Callable[[], object]) -> Fit:
    """Needs the turn, so that ledger and replica agree."""
    started = time.process_time()
    blend = _blend(replica, give_way) if len(replica.classifier.labels) > 1 else None
    seconds, now = time.process_time() - started, replica.now()
    paid_at = min(max(replica.fit.next_at, now - _BURST_SECONDS), now + _loan(replica))
    next_at = paid_at + seconds / _TIME_SHARE
    return Fit(blend, replica.changes, replica.texts, next_at, seconds)
