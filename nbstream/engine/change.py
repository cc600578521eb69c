"""Work out all that a change to some of the ledger's entries writes."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from nbstream.core.labels import members
from nbstream.engine.replica import Replica
from nbstream.model.clues import names_of
from nbstream.model.fitting import LATEST_TEXTS
from nbstream.model.tally import Tally
from nbstream.store import commands, log, writes
from nbstream.store.commit import Commit
from nbstream.store.lease import Lease
from nbstream.store.ledger import Entry, tags_of
from nbstream.store.outcomes import how_many_to_keep
from nbstream.text.fingerprint import count_copies

#: Entries by id. None stands for an entry that is to go.
Entries = Mapping[str, Entry | None]


def is_arrival(old: Entry | None, new: Entry) -> bool:
    """Whether the text is new. One that only gets another label keeps its place in the stream."""
    return old is None or old.text != new.text


class LedgerChange:
    """Does the work that does not depend on the counts, so it can be made before the batch's turn.

    `added` holds the entries that are to be counted. `arrivals` holds the last of those that are new
    and were not chosen, oldest first.
    """

    def __init__(
        self,
        replica: Replica,
        before: Mapping[str, Entry],
        after: Entries,
        names: Mapping[str, str],
        aged_out: Entries,
    ) -> None:
        """`names` spells new labels. `aged_out` holds the entries that go only to make room."""
        self._replica, self._before, self._after = replica, before, after
        self.added = {i: new for i, new in after.items() if new is not None}
        removed = []
        for identifier in before.keys() & after.keys():
            if self._counts_alike(before[identifier], after[identifier]):
                del self.added[identifier]
            else:
                removed.append(before[identifier])
        entries = [*self.added.values(), *removed]
        signs = np.repeat([1, -1], [len(self.added), len(removed)])
        tokens = replica.tokeniser([entry.text for entry in entries])
        self._tally = Tally(
            replica.model.settings,
            tokens,
            [entry.label for entry in entries],
            signs,
            tags_of(entries, replica.model.settings),
        )
        self._changes = self._tally.changes()
        #: The fingerprints of the `added` texts.
        self.fingerprints = self._tally.fingerprints[: len(self.added)]

        by_age = sorted(self.added.items(), key=lambda item: item[1].first or item[1].number)
        fair = [
            (i, new)
            for i, new in by_age
            if not new.chosen and (i not in before or is_arrival(before[i], new))
        ]
        self.arrivals = dict(fair[-LATEST_TEXTS:])
        self._commands = commands.packed(self._ledger_commands())

        by_set = {entry.label: entry.arrival for _, entry in reversed(by_age)}
        firsts = {
            label: by_set[own]
            for own in sorted(by_set, key=lambda own: -by_set[own])
            for label in members(own)
        }
        prints, copies = count_copies(self._tally.fingerprints, signs)
        self.books = writes.Bookkeeping(
            labels={
                label: writes.LabelTotals(names.get(label, label), *own, firsts.get(label, 0))
                for label, own in self._tally.labels.items()
            },
            fingerprints=prints,
            copies=copies,
            outcomes_kept=how_many_to_keep(replica.model.settings.holdout_window),
            erases=bool(removed) or len(self.added) < len(after),
        )
        self._count(aged_out, changes=max(len(self.added), len(removed)))

    def _counts_alike(self, old: Entry | None, new: Entry | None) -> bool:
        if not (old and new and (old.label, old.text) == (new.label, new.text)):
            return False
        clues = self._replica.model.settings.clues
        return not clues or names_of(clues, old.notes.tags) == names_of(clues, new.notes.tags)

    def _ledger_commands(self) -> list[writes.Command]:
        model, before = self._replica.model, self._before
        gone = [identifier for identifier, new in self._after.items() if new is None]
        kept = (
            {i: new for i, new in self._after.items() if new}
            if before or model.settings.keep_last
            else self.added
        )
        found: list[writes.Command] = []
        # A duplicate is written too, since it makes its text recent again.
        if model.settings.keep_last:
            found += commands.setting_ages(model.generation, kept, gone)
        elif before:
            kept = {
                i: new
                for i, new in kept.items()
                if i in self.added or new.provenance != before[i].provenance
            }
        no_longer_fair = [i for i in before.keys() & self.added.keys() if self.added[i].chosen]
        found += commands.setting_latest(model.generation, self.arrivals, gone + no_longer_fair)
        return [*found, *commands.setting_entries(model.generation, kept, gone)]

    def _count(self, aged_out: Entries, changes: int) -> None:
        """Count the feedback that comes and goes, and take back outcomes that no longer hold."""
        counters = Counter(changes=changes)
        texts = self._replica.classifier.texts
        for identifier, new in self._after.items():
            old = self._before.get(identifier)
            last = new or aged_out.get(identifier)
            if old is None and not (last and last.predicted):
                continue
            for entry, sign in ((old, -1), (last, 1)):
                if entry and entry.predicted:
                    counters["feedback"] += sign
                    counters["agreed"] += sign * (entry.predicted == entry.label)
            if not self._counts_alike(old, last):
                self.books.retracted += [old.arrival] if old else []
                for label in members(new.label) if new and new.chosen else ():
                    counters["skew"] += 1_000_000 // (1 + texts.get(label, 0))
        self.books.counters = {**counters, "retracted": len(self.books.retracted)}

    def begin_commit(self, lease: Lease) -> Commit:
        replica = self._replica
        return lease.begin_commit(
            replica.model.generation, replica.place.tip, len(self._changes.named.counts)
        )

    def write(self, commit: Commit) -> log.Change | None:
        """Add it all to a commit, and give the entry for the log, if any count changes.

        The batch must have the turn and the replica be up to date, since the new counts come from it.
        """
        replica, model = self._replica, self._replica.model
        commit.bookkeeping = self.books
        commit.add(self._commands)
        if not self._tally.labels:
            return None
        counts = replica.classifier.counts.after(self._changes, approximate=model.is_outdated)
        commit.add(commands.setting_counts(model.generation, counts.named))
        return log.append(commit, model.generation, replica.place, counts)
