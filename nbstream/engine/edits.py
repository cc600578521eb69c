"""Apply rows to a part of the ledger in memory, one after another."""

from collections import OrderedDict

from nbstream.core.errors import InputError
from nbstream.core.labels import LabelGuard, label_key
from nbstream.store.ledger import Entry
from nbstream.store.remembered import Remembered


class Edits:
    """`before` must hold the ledger's entry for every id that the rows name, if it has one."""

    def __init__(
        self, before: dict[str, Entry], remembered: dict[str, Remembered], guard: LabelGuard
    ) -> None:
        self.before = before
        self.after: dict[str, Entry | None] = {}
        self.guard = guard
        #: Earlier predictions that got a label here, with that label's key.
        self.feedback: dict[str, tuple[Remembered, str]] = {}
        self.forgotten: list[str] = []
        #: The entries that left only to make room. Their labels were not taken back.
        self.aged_out: dict[str, Entry | None] = {}
        self._remembered = dict(remembered)
        self._keys: dict[str, str] = {}

    def current(self, identifier: str) -> Entry | None:
        return self.after[identifier] if identifier in self.after else self.before.get(identifier)

    def text_of(self, identifier: str) -> str:
        """The text that a label without one is for."""
        if not (known := self._remembered.get(identifier) or self.current(identifier)):
            raise InputError(
                f"no text is known by the id {identifier!r}: it was never classified or "
                "learned, or it has expired; send the text with the label"
            )
        return known.text

    def learn(self, number: int, identifier: str, text: str, label: str) -> str:
        """Give what became of the row, as `LearnReport` names it."""
        old, remembered = self.current(identifier), self._remembered.get(identifier)
        if label not in self._keys:
            self._keys[label] = label_key(self.guard.admit(label))
        label = self._keys[label]
        new = self.after[identifier] = Entry(number, label, text)
        if old and old.text == text:
            new.chosen, new.predicted, new.first = old.chosen, old.predicted, old.arrival
        if remembered:
            self.feedback[identifier] = self._remembered.pop(identifier), label
            new.predicted = label_key(remembered.label)
        if old is None:
            return "learned"
        if old.text != text:
            return "replaced"
        return "duplicates" if old.label == label else "relabelled"

    def forget(self, identifier: str) -> str:
        known = self._remembered.pop(identifier, None) or self.current(identifier)
        self.after[identifier] = None
        self.forgotten.append(identifier)
        return "forgotten" if known else "unknown"


class BoundedEdits(Edits):
    """Also keeps the ledger to its `limit` latest texts, exactly as if rows came one at a time.

    `oldest` must hold, in order, as many of the ledger's oldest entries as there will be rows.
    """

    def __init__(
        self,
        before: dict[str, Entry],
        remembered: dict[str, Remembered],
        guard: LabelGuard,
        limit: int,
        size: int,
        oldest: dict[str, Entry],
    ) -> None:
        super().__init__(before | oldest, remembered, guard)
        self._limit, self._size = limit, size
        self._by_age = OrderedDict.fromkeys(oldest)

    def learn(self, number: int, identifier: str, text: str, label: str) -> str:
        outcome = super().learn(number, identifier, text, label)
        self._size += outcome == "learned"
        self._by_age[identifier] = None
        self._by_age.move_to_end(identifier)
        if self._size > self._limit:
            oldest = self._by_age.popitem(last=False)[0]
            self.aged_out[oldest], self.after[oldest] = self.current(oldest), None
            self._size -= 1
        return outcome

    def forget(self, identifier: str) -> str:
        self._size -= self.current(identifier) is not None
        self._by_age.pop(identifier, None)
        return super().forget(identifier)
