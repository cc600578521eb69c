"""Find the learned texts whose labels are likeliest to be wrong."""

import secrets
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from nbstream.client import selecting
from nbstream.engine import sampling
from nbstream.engine.replica import Replica
from nbstream.engine.warm_up import warm_up
from nbstream.model.blend import DEFAULT_BLEND
from nbstream.model.cuts import predicted_labels
from nbstream.model.held_out import sample_size, scored
from nbstream.store import ledger, log
from nbstream.store.connection import Connection
from nbstream.store.ledger import Entry
from nbstream.store.models import Model


class Doubted(NamedTuple):
    """`doubt` is the probability that the rest of the model gives to the label being wrong."""

    entry: Entry
    doubt: float | None = None
    predicted: str = ""


def doubted(
    connection: Connection, model: Model, ids: Sequence[str] | None, wanted: selecting.Wanted
) -> dict[str, Doubted]:
    """This loads a copy of the model into this process. Learning waits while the texts are scored."""
    warm_up()
    reader = f"reader-{secrets.token_hex(6)}"
    replica = Replica(connection, reader, model)
    try:
        replica.catch_up()
        with ledger.paused(connection, model) as hold:
            replica.catch_up()
            classifier, chosen = replica.classifier, {}
            for number, (identifier, entry) in enumerate(selecting.entries(connection, model, ids)):
                if wanted.matches(entry):
                    chosen[identifier] = entry
                if not number % 5000:
                    hold()
            found = {identifier: Doubted(entry) for identifier, entry in chosen.items()}
            source, several = iter(chosen), model.settings.multi_label
            while len(classifier.labels) > 1 and (
                part := list(islice(source, sample_size(classifier)))
            ):
                held = sampling.held_out(replica, [chosen[identifier] for identifier in part], hold)
                scores = scored(classifier, held, replica.fit.blend or DEFAULT_BLEND)
                doubts = np.abs(scores.truth - scores.probabilities).max(axis=1).round(4).tolist()
                guesses = predicted_labels(
                    scores.probabilities, classifier.classes, multi_label=several
                )
                for place, doubt, predicted in zip(
                    held.places.tolist(), doubts, guesses, strict=True
                ):
                    found[part[place]] = Doubted(chosen[part[place]], doubt, predicted)
    finally:
        log.stop_reading(connection, model.generation, reader)
    return found
