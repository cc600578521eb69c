"""Work out everything that one step of a learn batch will write."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nbstream.core.errors import InputError
from nbstream.core.labels import EVERY, MAX_LABELS, label_key, respelled
from nbstream.engine import refit
from nbstream.engine.change import LedgerChange, is_arrival
from nbstream.engine.edits import BoundedEdits, Edits
from nbstream.engine.late_labels import LateLabels
from nbstream.engine.replica import Replica
from nbstream.engine.scoring import Scoring
from nbstream.store import commands, fits, ledger, remembered, wire
from nbstream.store.lease import Lease
from nbstream.store.ledger import Entry
from nbstream.store.outcomes import Outcome
from nbstream.store.remembered import Remembered


class LedgerView(NamedTuple):
    """What a plan must know of its ids. With `keep_last`, also the ledger's size and its oldest entries."""

    entries: dict[str, Entry]
    remembered: dict[str, Remembered]
    aged: tuple[int, dict[str, Entry]] | None = None


#: A guess that needs no answer from Redis.
ALL_NEW = LedgerView({}, {})


def read_view(lease: Lease, replica: Replica, ids: Sequence[str], most_bytes: int) -> LedgerView:
    """It holds only while the batch has the turn."""
    connection, generation, aged = lease.connection, lease.generation, None
    if replica.model.settings.keep_last:
        oldest = ledger.oldest_ids(connection, generation, len(ids))
        aged = (
            ledger.size(connection, generation),
            ledger.entries(connection, generation, oldest, most_bytes),
        )
    named = ids if lease.batch.ids else []
    return LedgerView(
        ledger.entries(connection, generation, ids, most_bytes),
        remembered.find(connection, lease.model, named, lease.first_row, most_bytes),
        aged,
    )


class Plan:
    """It can be made before the batch's turn, from a guess at the ledger, and checked with `holds`."""

    def __init__(
        self,
        lease: Lease,
        replica: Replica,
        rows: Sequence[int],
        ids: Sequence[str],
        view: LedgerView,
    ) -> None:
        self._lease, self._replica, self._settings = lease, replica, replica.model.settings
        self._rows, self._ids, self._view = rows, ids, view
        self._guard = self._settings.label_guard(replica.names.values())
        self._assumed_labels = set(replica.labels)
        self._reply = wire.Reply()
        self._keep_failed: dict[int, str] = {}
        self._settled: list[str] = []

        edits = self._edit()
        self._late = late = self._judge_late_labels(edits)
        self._change = change = LedgerChange(
            replica, edits.before, edits.after, self._guard.names, edits.aged_out
        )
        answered = change.books.answered = [*edits.feedback, *edits.forgotten]
        change.books.forgotten = edits.forgotten
        change.books.no_longer_remembered = [
            place for i in view.remembered.keys() & answered for place in view.remembered[i].places
        ]
        # An audit's outcome takes the place of the record that it was offered.
        change.books.retracted += [late.labels[identifier].number for identifier in late.audited]
        self._scoring = Scoring(replica, change, late)

    def holds(self, rows: Sequence[int], view: LedgerView, labels: Collection[str]) -> bool:
        """Whether a plan made now would be the same. More labels matter only near their limit."""
        if (rows, view) != (self._rows, self._view) or not self._assumed_labels.issubset(labels):
            return False
        return len(self._guard.names.keys() | {*labels} - {EVERY}) <= MAX_LABELS

    def record(self, *, last: bool, may_refit: bool) -> None:
        """The batch must have the turn, and the replica be up to date.

        The `last` step closes the batch, unless it `may_refit` and that may be due after it.
        """
        lease, replica = self._lease, self._replica
        with self._change.begin_commit(lease) as commit:
            logged, commit.settled = self._change.write(commit), self._settled
            commit.add(commands.packed(self._late.commands()))
            commit.bookkeeping.outcomes, surprise = self._scoring.results()
            surprise += replica.surprise
            commit.bookkeeping.state += fits.encode(surprise=surprise)
            if last and may_refit:
                last = not refit.may_be_stale_after(replica, commit.bookkeeping, surprise)
            lease.record(
                self._rows, self._reply, commit.end, keep_failed=self._keep_failed, last=last
            )
        replica.note_own(logged)

    def _edit(self) -> Edits:
        entries, texts_waiting, aged = self._view
        if renamed := self._replica.model.former_names(self._replica.labels):
            texts_waiting = {
                i: replace(own, label=respelled(own.label, renamed))
                for i, own in texts_waiting.items()
            }
        known = (entries, texts_waiting, self._guard, round(self._replica.now(), 3))
        limit = self._settings.keep_last
        edits = BoundedEdits(*known, limit, *aged) if limit and aged else Edits(*known)

        batch = self._lease.batch
        first = self._lease.first_row
        failed_by_id = dict[str, list[int]]()
        texts = list(batch.texts)
        notes = batch.each_notes()
        outcomes = defaultdict(list)
        for row, identifier in zip(self._rows, self._ids, strict=True):
            action = batch.actions.get(row, "learn")
            try:
                if action == "learn":
                    outcome = edits.learn(
                        first + row, identifier, texts[row], batch.labels[row] or "", notes[row]
                    )
                elif action == "label":
                    outcome = edits.label(
                        first + row, identifier, batch.labels[row] or "", notes[row]
                    )
                elif action == "undo":
                    outcome = edits.undo(first + row, identifier, notes[row])
                else:
                    outcome = edits.forget(identifier)
            except InputError as error:
                self._reply.failures[row] = str(error)
                failed_by_id.setdefault(identifier, []).append(row)
            else:
                outcomes[outcome].append(row)
                self._settled.append(identifier)
                if failed_by_id:
                    failed_by_id.pop(identifier, None)
        self._reply.outcomes = outcomes
        if not self._lease.awaited:  # Otherwise the caller hears of it, and can mend the row.
            kept = (row for rows in failed_by_id.values() for row in rows)
            self._keep_failed = {row: self._reply.failures[row] for row in kept}
        return edits

    def _judge_late_labels(self, edits: Edits) -> LateLabels:
        """Also notes the verdict on the entries that the labels bring."""
        now = round(self._replica.now(), 3)
        labels = {
            identifier: Outcome(old.number, label_key(old.label), old.confidence, label, now)
            for identifier, (old, label) in edits.feedback.items()
            if old.label
        }
        review_only = {i for i, (old, _) in edits.feedback.items() if old.is_review_only}
        late = LateLabels(self._lease.connection, self._replica.model, labels, review_only)
        for identifier, label in labels.items():
            if (entry := edits.after[identifier]) and is_arrival(
                edits.before.get(identifier), entry
            ):
                entry.chosen = identifier in late.chosen
                if identifier in late.audited:
                    entry.first = label.number
        return late
