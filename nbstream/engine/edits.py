"""Apply rows to a part of the ledger in memory, one after another."""

from collections import OrderedDict

from nbstream.core.errors import InputError
from nbstream.core.labels import LabelGuard, label_key, labels_in, respelled
from nbstream.core.notes import Notes
from nbstream.core.rows import text_id
from nbstream.engine import history
from nbstream.store.ledger import Entry
from nbstream.store.remembered import Remembered


def _is_version(known: Entry | Remembered, version: str) -> bool:
    return not version or version in (known.notes.version, text_id(known.text))


def _inherited(notes: Notes, text: str, *known: Entry | Remembered | None) -> Notes:
    """A row's notes, with what is `known` of its id where they are silent. Later ones count for more."""
    tags, time, version = dict[str, str](), 0.0, ""
    for own in filter(None, known):
        tags, time = tags | (own.notes.tags or {}), own.notes.time or time
        version = own.notes.version or version if own.text == text else version
    if notes.version and notes.version != text_id(text):
        version = notes.version
    return Notes(notes.by, tags | (notes.tags or {}) or None, notes.time or time, version)


class Edits:
    """`before` must hold the ledger's entry for every id that the rows name, if it has one."""

    def __init__(
        self,
        before: dict[str, Entry],
        remembered: dict[str, Remembered],
        guard: LabelGuard,
        now: float,
    ) -> None:
        self.before = before
        self.after: dict[str, Entry | None] = {}
        self.guard, self._now = guard, now
        #: Earlier predictions that got a label here, with that label's key.
        self.feedback: dict[str, tuple[Remembered, str]] = {}
        self.forgotten: list[str] = []
        #: The entries that left only to make room. Their labels were not taken back.
        self.aged_out: dict[str, Entry | None] = {}
        self._remembered = dict(remembered)
        self._keys: dict[str, str] = {}

    def current(self, identifier: str) -> Entry | None:
        return self.after[identifier] if identifier in self.after else self.before.get(identifier)

    def label(self, number: int, identifier: str, label: str, notes: Notes) -> str:
        """Learn the text that is known by this id."""
        known = [own for own in (self._remembered.get(identifier), self.current(identifier)) if own]
        if not known:
            raise InputError(
                f"no text is known by the id {identifier!r}: it was never classified or "
                "learned, or it has expired or been taken back; send the text with the label"
            )
        if not (judged := [own for own in known if _is_version(own, notes.version)]):
            raise InputError(
                f"the text with the id {identifier!r} is not version {notes.version!r}: "
                "it has been edited; judge it again, or send the text with the label"
            )
        return self.learn(number, identifier, judged[0].text, label, notes)

    def learn(self, number: int, identifier: str, text: str, label: str, notes: Notes) -> str:
        """Give what became of the row, as `LearnReport` names it."""
        old = self.current(identifier)
        remembered = self._remembered.get(identifier)
        if remembered and remembered.text != text and not _is_version(remembered, notes.version):
            remembered = None  # That edit still waits for a label of its own.
        label = self._keys.get(label) or self._admit(label)
        if (
            notes.if_unlabelled
            and old
            and old.text == text
            and old.label != label
            and old.notes.by != notes.by
        ):
            given = ", ".join(labels_in(self._spelled(old))) or "no label"
            raise InputError(
                f"{old.notes.by or 'someone'} has given {identifier!r} {given} meanwhile"
            )
        new = self.after[identifier] = Entry(number, label, text, notes, self._now)
        if old or remembered or notes.if_unlabelled:
            new.notes = _inherited(notes, text, old, remembered)
        if old and old.text == text:
            new.chosen, new.predicted, new.first = old.chosen, old.predicted, old.arrival
        if remembered:
            self.feedback[identifier] = self._remembered.pop(identifier), label
            new.predicted = label_key(remembered.label)
        if old is None:
            return "learned"
        if (old.label, old.text, old.notes) == (label, text, new.notes):
            new.at, new.history = old.at, old.history
        else:
            new.history = history.stored(history.whole(old, self._spelled(old)), text)
        if old.text != text:
            return "replaced"
        return "duplicates" if old.label == label else "relabelled"

    def undo(self, number: int, identifier: str, notes: Notes) -> str:
        """Take back the last label or, if `notes` has a `by`, all of theirs from its `time` on."""
        if (old := self.current(identifier)) is None:
            return "unknown"
        every = history.whole(old, self._spelled(old))
        if notes.by and not notes.last:
            kept = [past for past in every if past.notes.by != notes.by or past.at < notes.time]
        else:
            kept = every[:-1] if notes.by in ("", old.notes.by) else every
        if len(kept) == len(every):
            return "unknown"
        if not kept:
            self._remove(identifier)
            return "removed"
        *earlier, last = kept
        text = last.text or ""
        first = old.arrival if text == old.text else 0
        self.after[identifier] = Entry(
            number,
            self._admit(last.label),
            text,
            last.notes,
            last.at,
            last.chosen,
            last.predicted,
            first,
            history.stored(earlier, text),
        )
        return "restored"

    def forget(self, identifier: str) -> str:
        known = self._remembered.pop(identifier, None) or self.current(identifier)
        self._remove(identifier)
        self.forgotten.append(identifier)
        return "forgotten" if known else "unknown"

    def _remove(self, identifier: str) -> None:
        self.after[identifier] = None

    def _admit(self, label: str) -> str:
        key = self._keys[label] = label_key(self.guard.admit(label))
        return key

    def _spelled(self, entry: Entry) -> str:
        return respelled(entry.label, self.guard.names)


class BoundedEdits(Edits):
    """Also keeps the ledger to its `limit` latest texts, exactly as if rows came one at a time.

    `oldest` must hold, in order, as many of the ledger's oldest entries as there will be rows.
    """

    def __init__(
        self,
        before: dict[str, Entry],
        remembered: dict[str, Remembered],
        guard: LabelGuard,
        now: float,
        limit: int,
        size: int,
        oldest: dict[str, Entry],
    ) -> None:
        super().__init__(before | oldest, remembered, guard, now)
        self._limit, self._size = limit, size
        self._by_age = OrderedDict.fromkeys(oldest)

    def learn(self, number: int, identifier: str, text: str, label: str, notes: Notes) -> str:
        outcome = super().learn(number, identifier, text, label, notes)
        self._size += outcome == "learned"
        self._by_age[identifier] = None
        self._by_age.move_to_end(identifier)
        if self._size > self._limit:
            oldest = next(iter(self._by_age))
            self.aged_out[oldest] = self.current(oldest)
            self._remove(oldest)
        return outcome

    def undo(self, number: int, identifier: str, notes: Notes) -> str:
        if (outcome := super().undo(number, identifier, notes)) == "restored":
            self._by_age[identifier] = None
            self._by_age.move_to_end(identifier)
        return outcome

    def _remove(self, identifier: str) -> None:
        self._size -= self.current(identifier) is not None
        self._by_age.pop(identifier, None)
        super()._remove(identifier)
