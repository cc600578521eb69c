"""Score a step's texts just before they are learned, for the rolling figures and the next refit."""

import numpy as np

from nbstream.engine.change import LedgerChange
from nbstream.engine.late_labels import LateLabels
from nbstream.engine.replica import Replica
from nbstream.model.blend import Surprise
from nbstream.model.cuts import predicted_labels
from nbstream.model.held_out import truth_of
from nbstream.store.ledger import tags_of
from nbstream.store.outcomes import Outcome
from nbstream.store.writes import NewOutcome
from nbstream.text.fingerprint import copy_fields, in_holdout

_MOST_WATCHED = 100


class Scoring:
    """It can be made at any time. Its methods need the batch's turn and an up-to-date replica."""

    def __init__(self, replica: Replica, change: LedgerChange, late: LateLabels) -> None:
        self._replica, added, prints = replica, change.added, change.fingerprints
        ids = list(added)
        scored = in_holdout(prints, replica.model.settings.holdout)
        if late.labels:  # Moderators label what looks wrong, so only an audit can be a fair sample.
            for place, identifier in enumerate(ids):
                if identifier in late.labels:
                    scored[place] = identifier in late.audited
        first_with: dict[str, str] = {}
        places = np.flatnonzero(scored).tolist()
        for field, place in zip(copy_fields(prints[scored]), places, strict=True):
            first_with.setdefault(field, ids[place])
        self._audits = {f: late.labels[i] for f, i in first_with.items() if i in late.audited}
        self._sampled = {f: added[i] for f, i in first_with.items() if i not in late.audited}
        self._watched = (
            [*change.arrivals.values()][-_MOST_WATCHED:]
            if replica.classifier.algorithm.is_fitted
            else []
        )
        entries = [*self._sampled.values(), *self._watched]
        self._features = replica.classifier.features([entry.text for entry in entries])
        self._tags = tags_of(entries, replica.model.settings)

    def results(self) -> tuple[list[NewOutcome], Surprise]:
        classifier = self._replica.classifier
        now = round(self._replica.now(), 3)
        found = [
            NewOutcome(field, audit.number, audit.encode(), is_audit=True)
            for field, audit in self._audits.items()
        ]
        if not (self._sampled or self._watched) or len(classifier.labels) < 2:
            return found, Surprise()
        matrix = classifier.probabilities(self._features, self._tags)
        several = classifier.settings.multi_label
        sampled, watched = np.split(matrix, [len(self._sampled)])
        guesses = predicted_labels(sampled, classifier.classes, multi_label=several)
        for (field, entry), predicted in zip(self._sampled.items(), guesses, strict=True):
            outcome = Outcome(entry.arrival, predicted, actual=entry.label, time=now)
            found.append(NewOutcome(field, entry.arrival, outcome.encode(), is_audit=False))
        if several:  # Each label is a decision of its own, between no and yes.
            truth = truth_of(classifier.labels, [entry.label for entry in self._watched])[:, 1:]
            return found, Surprise.of(
                np.column_stack([1 - watched.ravel(), watched.ravel()]),
                truth.ravel().astype(int).tolist(),
            )
        columns = {label: column for column, label in enumerate(classifier.labels)}
        return found, Surprise.of(
            watched, [columns.get(entry.label, -1) for entry in self._watched]
        )
