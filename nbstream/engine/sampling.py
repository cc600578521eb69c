"""Take learned texts from the ledger, and score each as if it had not been learned."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nbstream.core.jit import Array
from nbstream.engine.replica import Replica
from nbstream.model.fairness import grouped
from nbstream.model.fitting import LATEST_TEXTS
from nbstream.model.held_out import HeldOut, Sample, hold_out, sample_size
from nbstream.model.regression import GiveWay
from nbstream.store import counts, ledger
from nbstream.store.ledger import Entry
from nbstream.text.fingerprint import copy_fields, fingerprints, in_holdout

_FEWEST_FAIR = 100
_ONE_SIDED = 0.9


def held_out(replica: Replica, entries: Sequence[Entry], give_way: GiveWay) -> HeldOut:
    """The ledger must hold still meanwhile, and the replica agree with it."""
    settings = replica.model.settings
    texts = [entry.text for entry in entries]
    prints = fingerprints(replica.tokeniser(texts))
    stored = counts.copies(replica.connection, replica.model.generation, copy_fields(prints))
    copies = [count or 1 for count in stored]
    if settings.strict_holdout:  # These texts gave no counts, so there is nothing to leave out.
        copies = (~in_holdout(prints, settings.holdout) * copies).tolist()
    sample = Sample(
        texts, [entry.label for entry in entries], copies, ledger.tags_of(entries, settings)
    )
    return hold_out(replica.classifier, sample, give_way)


def _is_varied(chosen: Sequence[Entry]) -> bool:
    """Whether chosen texts are more than one label's, and more than corrections alone."""
    commonest = max(Counter(entry.label for entry in chosen).values(), default=0)
    corrections = sum(entry.label != entry.predicted for entry in chosen)
    return max(commonest, corrections) < _ONE_SIDED * len(chosen)


def uniform(replica: Replica, give_way: GiveWay) -> HeldOut:
    """A sample of all the texts that were not chosen."""
    entries = ledger.sample(
        replica.connection, replica.model.generation, sample_size(replica.classifier)
    )
    fair = [entry for entry in entries if not entry.chosen]
    # A model that was taught almost wholly from the review list has nothing better to go by.
    if len(fair) < _FEWEST_FAIR and _is_varied([entry for entry in entries if entry.chosen]):
        fair = entries
    return held_out(replica, fair, give_way)


def latest(replica: Replica, give_way: GiveWay) -> tuple[HeldOut, Array]:
    """The latest texts that came with their labels mixed, and for each, which labels the model then had."""
    wanted = min(LATEST_TEXTS, sample_size(replica.classifier))
    for count in (wanted, min(ledger.LATEST_KEPT, 5 * wanted)):
        entries = ledger.latest(replica.connection, replica.model.generation, count)
        mixed = np.flatnonzero(~grouped([entry.label for entry in entries]))[-wanted:].tolist()
        if len(entries) < count or 2 * len(mixed) >= wanted:
            break
    arrivals = np.array([entries[place].arrival for place in mixed], np.int64)
    existed = arrivals[:, None] >= [
        replica.labels[label].since for label in replica.classifier.labels
    ]
    return held_out(replica, [entries[place] for place in mixed], give_way), existed
