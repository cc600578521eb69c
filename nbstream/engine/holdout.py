"""Score a step's sampled and audited texts, of which the model must have no copy."""

import numpy as np

from nbstream.engine.edits import Edits
from nbstream.engine.replica import Replica
from nbstream.jit import Array
from nbstream.rows import label_key
from nbstream.store import keys, ledger
from nbstream.store.ledger import Entry
from nbstream.text.fingerprint import in_holdout
from nbstream.text.tally import copy_fields


class Scoring:
    """Predicts at once, with the replica as it is; `outcomes` must wait for the batch's turn."""

    def __init__(
        self, replica: Replica, edits: Edits, added: dict[str, Entry], prints: Array
    ) -> None:
        self._replica, self._removals = replica, replica.removals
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
        self._predicted = self._predict()

    def _predict(self) -> dict[str, str]:
        classifier = self._replica.classifier
        sampled = [field for field in self._entries if field not in self._audited]
        if not sampled or len(classifier.labels) < 2:
            return {}
        features = classifier.features([self._entries[field].text for field in sampled])
        best = classifier.probabilities(features).argmax(axis=1).tolist()
        return {field: classifier.labels[b] for field, b in zip(sampled, best, strict=True)}

    def outcomes(self) -> list[str]:
        if not self._entries:
            return []
        connection, generation = self._replica.connection, self._replica.model.generation
        # The replica may have held a copy that has been forgotten since.
        if int(connection.hget(keys.state(generation), "removals") or 0) != self._removals:
            self._replica.catch_up()
            self._predicted = self._predict()
        copied = ledger.lookup(connection, keys.copies(generation), list(self._entries))
        predicted = self._predicted | self._audited
        return [
            f"{entry.label}\n{predicted[field]}"
            for field, entry in self._entries.items()
            if field in predicted and field not in copied
        ]
