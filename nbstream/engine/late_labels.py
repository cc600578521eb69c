"""Judge whether a step's late labels are a fair sample of the stream, or were chosen."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from nbstream.model.fairness import Profile, looks_random
from nbstream.store import outcomes, traffic
from nbstream.store.connection import Connection
from nbstream.store.models import Model
from nbstream.store.outcomes import Outcome
from nbstream.store.writes import Command

_FEWEST_JUDGED, _MOST_JUDGED = 100, 300
_FEWEST_CORRECTIONS = 10
_MOST, _NEARLY_ALL = 0.7, 0.9
_STRAGGLERS = 0.05


class LateLabels:
    """`labels` maps an id to the text's earlier prediction and its label. The batch must have the turn.

    `audited` holds the ids that the review list offered as audit texts. `chosen` holds those whose
    labels are counted like any other, but tell the blend nothing about the stream.
    """

    def __init__(
        self,
        connection: Connection,
        model: Model,
        labels: Mapping[str, Outcome],
        review_only: set[str],
    ) -> None:
        """The `review_only` texts were classified without an id, and are known only from the review list."""
        self._connection, self._model, self.labels = connection, model, labels
        self.audited, self.chosen = set[str](), set(labels)
        self._late: list[Outcome] = []
        if not labels:
            return
        numbers = [label.number for label in labels.values()]
        awaited = outcomes.awaiting_label(connection, model.generation, min(numbers), max(numbers))
        self.audited = {i for i, label in labels.items() if label.number in awaited}
        if self.audited and self._audits_are_random():
            self.chosen -= self.audited
        with_ids = {i: label for i, label in labels.items() if i not in review_only}
        self._late = list(with_ids.values())
        trusted = self._trusted_predictions() if with_ids else set()
        self.chosen -= {i for i, label in with_ids.items() if label.predicted in trusted}

    def commands(self) -> list[Command]:
        """The writes that let later steps judge their labels together with these."""
        return traffic.adding_late_labels(self._model.generation, self._late, _FEWEST_JUDGED)

    def _audits_are_random(self) -> bool:
        answered = {self.labels[i].number: self.labels[i] for i in self.audited}
        latest = outcomes.latest_audits(self._connection, self._model.generation)
        return outcomes.is_random([answered.get(audit.number, audit) for audit in latest])

    def _trusted_predictions(self) -> set[str]:
        """The predicted labels whose late labels can be believed as they stand."""
        judged = self._late[-_MOST_JUDGED:]
        if len(judged) < _FEWEST_JUDGED:
            earlier = traffic.late_labels(self._connection, self._model.generation)
            judged = [*earlier, *judged][-_FEWEST_JUDGED:]
        judged = _without_stragglers(judged)
        offered = traffic.between(
            self._connection, self._model.name, judged[0].number, judged[-1].number
        )
        labelled = Profile.of([o.predicted for o in judged], [o.confidence for o in judged])
        corrections = Counter(o.predicted for o in judged if o.actual != o.predicted)
        # Where a model is weak, its mistakes are spread so evenly that they could pass for a sample.
        if corrections.total() < _NEARLY_ALL * len(judged) and looks_random(labelled, offered):
            return {label.predicted for label in self._late}
        # However they were chosen, corrections to most of a label's predictions show that it has changed.
        return {
            label
            for label, count in corrections.items()
            if count >= _FEWEST_CORRECTIONS and count > _MOST * offered.labels.get(label, math.inf)
        }


def _without_stragglers(labels: Sequence[Outcome]) -> list[Outcome]:
    """Sort labels by their texts' age. One for a very old text would stretch the period they cover."""
    return sorted(labels, key=lambda label: label.number)[int(_STRAGGLERS * len(labels)) :]
