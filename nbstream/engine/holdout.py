"""Score a step's sampled and audited texts, of which the model must have no copy."""

import numpy as np

from nbstream.engine.edits import Edits
from nbstream.engine.replica import Replica
from nbstream.jit import Array
from nbstream.rows import label_key
from nbstream.store.ledger import Entry
from nbstream.text.fingerprint import copy_fields, in_holdout


class Scoring:
    """`outcomes` must wait for the batch's turn, with the replica up to date."""

    def __init__(
        self, replica: Replica, edits: Edits, added: dict[str, Entry], prints: Array
    ) -> None:
        self._replica = replica
        ids, chosen = list(added), in_holdout(prints, replica.model.settings.holdout)
        if edits.feedback:  # moderators label what looks wrong, so only an audit is a fair sample
            for place, identifier in enumerate(ids):
                if answered := edits.feedback.get(identifier):
                    chosen[place] = answered[0].audited and bool(answered[0].label)
        first_with: dict[str, str] = {}
        for field, place in zip(
            copy_fields(prints[chosen]), np.flatnonzero(chosen).tolist(), strict=True
        ):
            first_with.setdefault(field, ids[place])
        self._entries = {field: added[identifier] for field, identifier in first_with.items()}
        self._audited = {
            field: label_key(edits.feedback[identifier][0].label)
            for field, identifier in first_with.items()
            if identifier in edits.feedback
        }
        self._sampled = [field for field in self._entries if field not in self._audited]
        self._features = replica.classifier.features([self._entries[f].text for f in self._sampled])

    def _predict(self) -> dict[str, str]:
        classifier = self._replica.classifier
        if not self._sampled or len(classifier.labels) < 2:
            return {}
        best = classifier.probabilities(self._features).argmax(axis=1).tolist()
        return {field: classifier.labels[b] for field, b in zip(self._sampled, best, strict=True)}

    def outcomes(self) -> list[tuple[str, str]]:
        """As `wire.Bookkeeping` takes them."""
        predicted = self._predict() | self._audited
        return [
            (field, f"{entry.label}\n{predicted[field]}")
            for field, entry in self._entries.items()
            if field in predicted
        ]
