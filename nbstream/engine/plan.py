"""Work out everything that one step of a learn batch will write."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, islice
from typing import NamedTuple

import msgspec
import numpy as np

from nbstream.engine.edits import BoundedEdits, Edits
from nbstream.engine.late_labels import LateLabels
from nbstream.engine.replica import Replica
from nbstream.engine.scoring import Scoring
from nbstream.errors import InputError
from nbstream.jit import Array
from nbstream.model.fitting import LATEST_TEXTS
from nbstream.rows import MAX_LABELS, LabelGuard, label_key
from nbstream.store import keys, ledger, log, remembered, wire
from nbstream.store.commands import command, setting_counts
from nbstream.store.lease import Lease
from nbstream.store.ledger import Entry
from nbstream.store.outcomes import Outcome, how_many_to_keep
from nbstream.store.remembered import Classified
from nbstream.text.fingerprint import count_copies
from nbstream.text.tally import tally


class Facts(NamedTuple):
    """What a plan must know of its ids. `aged` is for `keep_last`: see `ledger.oldest`."""

    entries: dict[str, Entry]
    classified: dict[str, Classified]
    aged: tuple[int, dict[str, Entry]] | None = None


#: A guess that needs no answer from Redis.
ALL_NEW = Facts({}, {})


def read_facts(lease: Lease, replica: Replica, ids: Sequence[str], most_bytes: int) -> Facts:
    """They hold still only while the batch has the turn."""
    connection, generation = lease.connection, lease.generation
    named, bounded = ids if lease.batch.ids else [], replica.model.settings.keep_last
    return Facts(
        ledger.entries(connection, generation, ids, most_bytes),
        remembered.find(connection, lease.model, named, lease.number, most_bytes),
        ledger.oldest(connection, generation, len(ids), most_bytes) if bounded else None,
    )


class Plan:
    """Does all the work that does not depend on the counts, so it can be made before the turn."""

    def __init__(
        self, lease: Lease, replica: Replica, rows: Sequence[int], ids: Sequence[str], facts: Facts
    ) -> None:
        self._lease, self._replica, self._settings = lease, replica, replica.model.settings
        self._rows, self._ids, self._facts = rows, ids, facts
        self._guard = LabelGuard(self._settings.labels, replica.labels)
        self._assumed_labels = set(replica.labels)
        self._reply = wire.Reply()
        self._keep_failed: dict[int, str] = {}
        self._settled: list[str] = []

        edits = self._edit()
        added, removed = edits.differences()
        entries, signs = [*added.values(), *removed], np.repeat([1, -1], [len(added), len(removed)])
        tokens = replica.tokeniser([entry.text for entry in entries])
        self._tally = tally(self._settings, tokens, [entry.label for entry in entries], signs)
        late = self._judge_late_labels(edits, added)
        fair = _fair_arrivals(edits, added)
        self._ledger_commands = self._ledger_writes(edits, added, fair) + late.commands()
        self._bookkeeping = self._keep_books(edits, signs, added, late)
        self._bookkeeping.counters["changes"] = max(len(added), len(removed))
        prints = self._tally.fingerprints[: len(added)]
        self._scoring = (
            Scoring(replica, added, prints, late, list(fair.values()))
            if lease.batch.scored
            else None
        )

    def holds(self, rows: Sequence[int], facts: Facts, labels: Collection[str]) -> bool:
        """Whether a plan made now would be the same. More labels matter only near their limit."""
        if (rows, facts) != (self._rows, self._facts) or not self._assumed_labels.issubset(labels):
            return False
        return len(self._guard.names.keys() | labels) <= MAX_LABELS

    def record(self, *, last: bool) -> None:
        """Needs the turn and an up-to-date replica, from which the new counts are worked out."""
        lease, replica, changes = self._lease, self._replica, self._tally.changes
        with lease.begin_commit(replica.place.tip, len(changes.counts)) as commit:
            commit.bookkeeping, commit.settled, logged = self._bookkeeping, self._settled, None
            commit.add(self._ledger_commands)
            if self._tally.labels:
                counts = replica.classifier.counts.after(changes, self._tally.keys)
                commit.add(setting_counts(lease.generation, counts))
                logged = log.append(commit, lease.generation, replica.place, counts)
            if self._scoring:
                commit.bookkeeping.outcomes, surprise = self._scoring.results()
                commit.bookkeeping.state += [
                    "surprise",
                    msgspec.json.encode(replica.surprise + surprise).decode(),
                ]
            lease.record(
                self._rows, self._reply, commit.end, keep_failed=self._keep_failed, last=last
            )
        if logged:
            replica.note_own(logged)

    def _edit(self) -> Edits:
        entries, classified, aged = self._facts
        known, limit = (entries, classified, self._guard), self._settings.keep_last
        edits = BoundedEdits(*known, limit, *aged) if limit and aged else Edits(*known)

        batch, first, failed_by_id = self._lease.batch, self._lease.number, dict[str, list[int]]()
        texts, labels = batch.text_column(), batch.labels or [None] * len(batch.texts)
        outcomes = self._reply.outcomes = defaultdict(list)
        for row, identifier in zip(self._rows, self._ids, strict=True):
            try:
                if label := labels[row]:
                    outcome = edits.learn(first + row, identifier, texts[row], label)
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
        if not self._lease.awaited:  # otherwise the caller hears of it, and can mend the row
            kept = (row for rows in failed_by_id.values() for row in rows)
            self._keep_failed = {row: self._reply.failures[row] for row in kept}
        return edits

    def _judge_late_labels(self, edits: Edits, added: dict[str, Entry]) -> LateLabels:
        """Also notes the verdict on the entries that the labels bring."""
        now = round(self._replica.now(), 3)
        labels = {
            identifier: Outcome(old.number, label_key(old.label), old.confidence, label, now)
            for identifier, (old, label) in edits.feedback.items()
            if old.label
        }
        unlisted = {i for i, (old, _) in edits.feedback.items() if old.is_unlisted}
        late = LateLabels(self._lease.connection, self._replica.model, labels, unlisted)
        for identifier in labels.keys() & added.keys():
            if _is_arrival(edits, identifier, entry := added[identifier]):
                entry.chosen = identifier in late.chosen
            if identifier in late.audited:
                entry.outcome = labels[identifier].number
        return late

    def _ledger_writes(
        self, edits: Edits, added: dict[str, Entry], fair: dict[str, Entry]
    ) -> list[bytes]:
        commands, generation = list[bytes](), self._lease.generation
        gone = [identifier for identifier, new in edits.after.items() if new is None]
        written = added | {i: new for i in edits.feedback if (new := edits.after[i])}
        if self._settings.keep_last:  # a duplicate is written too: it makes its text recent again
            written = {identifier: new for identifier, new in edits.after.items() if new}
            commands += command("ZADD", keys.recent(generation), _numbered(written))
            commands += command("ZREM", keys.recent(generation), gone)
        chosen = [i for i in edits.feedback if i in added and added[i].chosen]
        commands += command("ZREM", keys.latest(generation), gone + chosen)
        if fair:
            commands += command("ZADD", keys.latest(generation), _numbered(fair))
            commands += command(
                "ZREMRANGEBYRANK", keys.latest(generation), [0, -ledger.LATEST_KEPT - 1]
            )
        entries = chain.from_iterable(
            zip(written, map(Entry.encode, written.values()), strict=True)
        )
        commands += command("HSET", keys.ledger(generation), list(entries))
        return commands + command("HDEL", keys.ledger(generation), gone)

    def _keep_books(
        self, edits: Edits, signs: Array, added: dict[str, Entry], late: LateLabels
    ) -> wire.Bookkeeping:
        prints, copies = count_copies(self._tally.fingerprints, signs)
        counters, retracted = Counter[str](), []
        for old, new in edits.verdicts():
            for entry, sign in ((old, -1), (new, 1)):
                if entry and entry.predicted:
                    counters.update(feedback=sign, agreed=sign * (entry.predicted == entry.label))
            if old and not (new and (new.label, new.text) == (old.label, old.text)):
                retracted.append(old.outcome or old.number)
        texts = self._replica.classifier.texts
        chosen = [added[i].label for i in late.chosen if i in added]
        counters["skew"] = sum(1_000_000 // (1 + texts.get(label, 0)) for label in chosen)
        is_any_new = not self._assumed_labels.issuperset(self._tally.labels)
        since = (
            {entry.label: entry.number for entry in reversed(added.values())} if is_any_new else {}
        )
        return wire.Bookkeeping(
            labels={
                label: wire.LabelTotals(
                    self._guard.names.get(label, label), *own, since.get(label, 0)
                )
                for label, own in self._tally.labels.items()
            },
            fingerprints=prints,
            copies=copies,
            answered=[*edits.feedback, *edits.forgotten],
            forgotten=edits.forgotten,
            # An audit's outcome takes the place of the record that it was offered.
            retracted=retracted + [late.labels[identifier].number for identifier in late.audited],
            outcomes_kept=how_many_to_keep(self._settings.holdout_window),
            counters={**counters, "retracted": len(retracted)},
        )


def _is_arrival(edits: Edits, identifier: str, entry: Entry) -> bool:
    """Whether the text is new. One that only gets another label keeps its place in the stream."""
    old = edits.before.get(identifier)
    return old is None or old.text != entry.text


def _fair_arrivals(edits: Edits, added: dict[str, Entry]) -> dict[str, Entry]:
    """The last of the new texts that were not chosen: as many as the next fit can use."""
    fair = (
        (identifier, entry)
        for identifier, entry in reversed(added.items())
        if not entry.chosen and _is_arrival(edits, identifier, entry)
    )
    return dict(reversed(list(islice(fair, LATEST_TEXTS))))


def _numbered(entries: dict[str, Entry]) -> list[str | int]:
    return [part for identifier, entry in entries.items() for part in (entry.number, identifier)]
