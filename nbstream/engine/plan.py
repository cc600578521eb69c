"""Work out everything that one step of a learn batch will write."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from nbstream.engine.edits import BoundedEdits, Edits
from nbstream.engine.replica import Replica
from nbstream.errors import InputError
from nbstream.rows import LabelGuard, label_key, text_id
from nbstream.store import keys, ledger, remembered, wire
from nbstream.store.holdout import mark_every
from nbstream.store.lease import Lease, pack_counts
from nbstream.store.ledger import Entry
from nbstream.text.fingerprint import in_holdout
from nbstream.text.tally import Tally, copy_fields, tally

Found = TypeVar("Found")


def ids_of(batch: wire.Batch, rows: Sequence[int]) -> list[str]:
    return [(batch.ids and batch.ids[row]) or text_id(batch.texts[row] or "") for row in rows]


class Plan:
    """A plan can be made before the batch's turn: it keeps what it read, to see if that still holds."""

    def __init__(self, lease: Lease, replica: Replica, rows: Sequence[int]) -> None:
        self._lease, self._replica, self._rows = lease, replica, rows
        self._connection, self._generation = lease.connection, lease.generation
        self._settings = replica.model.settings
        self._reads: list[tuple[Callable[[], object], object]] = []
        self._reply = wire.Reply()
        self._keep_failed: dict[int, str] = {}
        self._settled: list[str] = []

        edits = self._edit()
        changed = list(edits.changed())
        added = {identifier: new for identifier, _, new in changed if new}
        entries = [*added.values(), *(old for _, old, _ in changed if old)]
        counted = tally(
            self._settings,
            replica.tokeniser([entry.text for entry in entries]),
            [entry.label for entry in entries],
            [1] * len(added) + [-1] * (len(entries) - len(added)),
        )
        counts = pack_counts(
            [(label, own.names, own.counts) for label, own in counted.labels.items()]
            + [("", list(counted.copies), list(counted.copies.values()))]
        )
        commit = self._commit(edits, added, counted, len(changed))
        if lease.batch.scored:
            commit.outcomes = self._score(edits, added, counted)
        self._writes = [wire.pack(commit), wire.pack(self._settled), *counts]

    def still_holds(self) -> bool:
        return all(read() == found for read, found in self._reads)

    def record(self, *, last: bool) -> None:
        self._lease.record(
            self._rows, self._reply, self._writes, keep_failed=self._keep_failed, last=last
        )

    def _read(self, read: Callable[[], Found]) -> Found:
        found = read()
        self._reads.append((read, found))
        return found

    def _start_edits(self, ids: list[str]) -> Edits:
        connection, generation, lease = self._connection, self._generation, self._lease
        before = self._read(lambda: ledger.entries(connection, generation, ids))
        named = ids if lease.batch.ids else []
        classified = self._read(
            lambda: remembered.find(connection, lease.model, named, lease.number)
        )
        labels = self._read(lambda: set(connection.hkeys(keys.labels(generation))))
        guard = LabelGuard(self._settings.labels, map(bytes.decode, labels))
        if not self._settings.keep_last:
            return Edits(before, classified, guard)
        edits = BoundedEdits(before, classified, guard)
        size, oldest = self._read(lambda: ledger.oldest(connection, generation, len(ids)))
        edits.bound(self._settings.keep_last, size, oldest)
        return edits

    def _edit(self) -> Edits:
        batch, first = self._lease.batch, self._lease.number
        ids = ids_of(batch, self._rows)
        edits, failed_by_id = self._start_edits(ids), dict[str, list[int]]()
        for row, identifier in zip(self._rows, ids, strict=True):
            try:
                if batch.labels and (label := batch.labels[row]):
                    outcome = edits.learn(first + row, identifier, batch.texts[row], label)
                else:
                    outcome = edits.forget(identifier)
            except InputError as error:
                self._reply.failures[row] = str(error)
                failed_by_id.setdefault(identifier, []).append(row)
            else:
                self._reply.outcomes.setdefault(outcome, []).append(row)
                self._settled.append(identifier)
                failed_by_id.pop(identifier, None)
        if not self._lease.awaited:  # otherwise the caller hears of it, and can mend the row
            kept = (row for rows in failed_by_id.values() for row in rows)
            self._keep_failed = {row: self._reply.failures[row] for row in kept}
        return edits

    def _commit(
        self, edits: Edits, added: dict[str, Entry], counted: Tally, changes: int
    ) -> wire.Commit:
        settings = self._settings
        # With `keep_last`, a duplicate makes its text recent again.
        written = {i: new for i, new in edits.after.items() if new} if settings.keep_last else added
        recent = written if settings.keep_last else {}
        judged = [
            (label_key(old.label), label) for old, label in edits.feedback.values() if old.label
        ]
        return wire.Commit(
            generation=self._generation,
            labels={
                label: wire.LabelTotals(edits.guard.names.get(label, label), *own[:3])
                for label, own in counted.labels.items()
            },
            ledger=[part for i, entry in written.items() for part in (i, entry.encode())],
            removed=[i for i, entry in edits.after.items() if entry is None],
            recent=[part for i, entry in recent.items() for part in (str(entry.number), i)],
            answered=[*edits.feedback, *edits.forgotten],
            forgotten=edits.forgotten,
            window=settings.holdout_window,
            mark_every=mark_every(settings.holdout_window),
            counters={
                "changes": changes,
                "feedback": len(judged),
                "agreed": sum(predicted == label for predicted, label in judged),
            },
        )

    def _score(self, edits: Edits, added: dict[str, Entry], counted: Tally) -> list[str]:
        """Score the sampled and the audited texts of which the model has no copy."""
        ids, prints = list(added), counted.fingerprints[: len(added)]
        chosen = in_holdout(prints, self._settings.holdout)
        if edits.feedback:  # moderators label what looks wrong, so only an audit is a fair sample
            for place, identifier in enumerate(ids):
                if answered := edits.feedback.get(identifier):
                    chosen[place] = answered[0].audited and bool(answered[0].label)
        first_with: dict[str, str] = {}
        for field, place in zip(copy_fields(prints[chosen]), np.flatnonzero(chosen), strict=True):
            first_with.setdefault(field, ids[place])
        name, fields = keys.copies(self._generation), list(first_with)
        copied = self._read(lambda: ledger.lookup(self._connection, name, fields).keys())
        unseen = [identifier for field, identifier in first_with.items() if field not in copied]

        predicted = {
            i: label_key(edits.feedback[i][0].label) for i in unseen if i in edits.feedback
        }
        if sampled := [identifier for identifier in unseen if identifier not in predicted]:
            self._replica.catch_up()
            classifier = self._replica.classifier
            if len(classifier.labels) > 1:
                features = classifier.features([added[i].text for i in sampled])
                best = classifier.probabilities(features).argmax(axis=1).tolist()
                predicted |= {i: classifier.labels[b] for i, b in zip(sampled, best, strict=True)}
        return [f"{added[i].label}\n{predicted[i]}" for i in unseen if i in predicted]
