"""Work out everything that one step of a learn batch will write."""

from collections.abc import Sequence
from typing import NamedTuple

from nbstream.engine.edits import BoundedEdits, Edits
from nbstream.engine.holdout import Scoring
from nbstream.engine.replica import Replica
from nbstream.errors import InputError
from nbstream.rows import LabelGuard, label_key, text_id
from nbstream.store import keys, ledger, remembered, wire
from nbstream.store.holdout import mark_every
from nbstream.store.lease import Lease, pack_counts
from nbstream.store.ledger import Entry
from nbstream.store.remembered import Classified
from nbstream.text.tally import Tally, tally


def ids_of(batch: wire.Batch, rows: Sequence[int]) -> list[str]:
    return [(batch.ids and batch.ids[row]) or text_id(batch.texts[row] or "") for row in rows]


class Facts(NamedTuple):
    """All that a plan depends on in Redis. `aged` is for `keep_last`: see `ledger.oldest`."""

    labels: set[str]
    entries: dict[str, Entry]
    classified: dict[str, Classified]
    aged: tuple[int, dict[str, Entry]] | None = None


def read_facts(lease: Lease, replica: Replica, ids: Sequence[str]) -> Facts:
    """They hold still only while the batch has the turn."""
    connection, generation = lease.connection, lease.generation
    bounded = replica.model.settings.keep_last
    return Facts(
        {label.decode() for label in connection.hkeys(keys.labels(generation))},
        ledger.entries(connection, generation, ids),
        remembered.find(connection, lease.model, ids if lease.batch.ids else [], lease.number),
        ledger.oldest(connection, generation, len(ids)) if bounded else None,
    )


def usual_facts(replica: Replica) -> Facts:
    """A guess that needs no answer from Redis: every text is new, and no label is."""
    return Facts(set(replica.labels), {}, {})


class Plan:
    def __init__(
        self, lease: Lease, replica: Replica, rows: Sequence[int], ids: Sequence[str], facts: Facts
    ) -> None:
        self.facts = facts
        self._lease, self._rows, self._settings = lease, rows, replica.model.settings
        self._reply = wire.Reply()
        self._keep_failed: dict[int, str] = {}
        self._settled: list[str] = []

        edits = self._edit(ids)
        added, removed = edits.differences()
        entries = [*added.values(), *removed]
        counted = tally(
            self._settings,
            replica.tokeniser([entry.text for entry in entries]),
            [entry.label for entry in entries],
            [1] * len(added) + [-1] * len(removed),
        )
        self._counts = pack_counts(
            [(label, own.names, own.counts) for label, own in counted.labels.items()]
            + [("", list(counted.copies), list(counted.copies.values()))]
        )
        self._commit = self._writes(edits, added, counted)
        self._commit.counters |= {
            "changes": max(len(added), len(removed)),
            "removals": len(removed),
        }
        prints = counted.fingerprints[: len(added)]
        self._scoring = Scoring(replica, edits, added, prints) if lease.batch.scored else None

    def record(self, *, last: bool) -> None:
        self._commit.outcomes = self._scoring.outcomes() if self._scoring else []
        writes = [wire.pack(self._commit), wire.pack(self._settled), *self._counts]
        self._lease.record(
            self._rows, self._reply, writes, keep_failed=self._keep_failed, last=last
        )

    def _edit(self, ids: Sequence[str]) -> Edits:
        labels, entries, classified, aged = self.facts
        known = entries, classified, LabelGuard(self._settings.labels, labels)
        limit = self._settings.keep_last
        edits = BoundedEdits(*known, limit, *aged) if limit and aged else Edits(*known)

        batch, first, failed_by_id = self._lease.batch, self._lease.number, dict[str, list[int]]()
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

    def _writes(self, edits: Edits, added: dict[str, Entry], counted: Tally) -> wire.Commit:
        settings = self._settings
        # With `keep_last`, a duplicate is written too: it makes its text recent again.
        recent = {i: new for i, new in edits.after.items() if new} if settings.keep_last else {}
        judged = [
            (label_key(old.label), label) for old, label in edits.feedback.values() if old.label
        ]
        return wire.Commit(
            generation=self._lease.generation,
            labels={
                label: wire.LabelTotals(edits.guard.names.get(label, label), *own[:3])
                for label, own in counted.labels.items()
            },
            ledger=[part for i, entry in (recent or added).items() for part in (i, entry.encode())],
            removed=[i for i, entry in edits.after.items() if entry is None],
            recent=[part for i, entry in recent.items() for part in (str(entry.number), i)],
            answered=[*edits.feedback, *edits.forgotten],
            forgotten=edits.forgotten,
            window=settings.holdout_window,
            mark_every=mark_every(settings.holdout_window),
            counters={
                "feedback": len(judged),
                "agreed": sum(predicted == label for predicted, label in judged),
            },
        )
