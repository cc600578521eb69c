"""A model's sparse counts in memory, by the features' names."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from nbstream.core.jit import Array
from nbstream.model.table import (
    CELLS,
    EMPTIED,
    LIVE,
    VOCABULARY,
    Table,
    empty_table,
    read_cells,
    read_rows,
    write,
)
from nbstream.model.tally import NamedCounts
from nbstream.text.grams import grams_of
from nbstream.text.hashing import VIEWS, WORD
from nbstream.text.names import joined, listed, parse, spell_again
from nbstream.text.tokens import Tokens


class NegativeCountError(ArithmeticError):
    """More was taken from a count than it held."""


class Counts:
    """The counts of words and pairs under each label, and the sums over words for each gram."""

    def __init__(self, *, with_grams: bool) -> None:
        self._table = empty_table()
        self._with_grams = with_grams
        self._label_numbers: dict[str, int] = {}
        self._words = io.BytesIO()
        #: False for good once a write has failed halfway.
        self.is_whole = True
        self._unsettled: tuple[Tokens, Array, Array, Array] | None = None

    @property
    def table(self) -> Table:
        self.settle()
        return self._table

    @property
    def vocabulary(self) -> int:
        """How many words have a count under some label."""
        return int(self._table.used[VOCABULARY])

    @property
    def nbytes(self) -> int:
        table = self._table
        return (
            sum(part.nbytes for part in table._replace(cells=table.cells[: table.used[CELLS]]))
            + self._words.tell()
        )

    @property
    def is_wasteful(self) -> bool:
        """Whether counts that fell to zero hold so much room that it pays to start afresh."""
        used = self._table.used
        return bool(used[EMPTIED] > max(used[LIVE], 100_000) or len(self._label_numbers) > 10_000)

    def store(self, new: NamedCounts) -> None:
        """Set the counts of the named features. Setting them again changes nothing."""
        self.settle()
        with self._writing():
            self._store(new)

    def _store(self, new: NamedCounts) -> None:
        for label in new.sizes:
            self._label_numbers.setdefault(label, len(self._label_numbers))
        names, changes = parse(new.names, len(new.counts)), new.counts.copy()
        labels = self._numbers(new.sizes)[new.owners()]
        self._table, is_new = write(self._table, names.keys, labels, changes, replace=True)

        words = np.flatnonzero(names.keys & (VIEWS - 1) == WORD)
        self._words.write(spell_again(names, words[is_new[words]]))
        if self._with_grams:
            self._unsettled = names, words, labels, changes

    def settle(self) -> None:
        """Bring the grams in line with the words last stored. `after` does not have to wait for that."""
        if self._unsettled:
            (names, words, labels, changes), self._unsettled = self._unsettled, None
            with self._writing():
                for own, keys, bounds in grams_of(names, words):
                    each = (np.repeat(by[words[own]], np.diff(bounds)) for by in (labels, changes))
                    self._table, _ = write(self._table, keys, *each, replace=False)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._unsettled, self.is_whole = None, False
            raise

    def after(self, changes: NamedCounts, keys: Array, *, approximate: bool = False) -> NamedCounts:
        """The counts that `changes` would lead to. `keys` are those of its names.

        Only `approximate` counts, which another tokeniser made, may lack what is taken from them.
        """
        counts = self.under(keys, changes.sizes, changes.owners()) + changes.counts
        if counts.min(initial=0) < 0 and not approximate:
            raise NegativeCountError(
                "a count would fall below zero, so the counts do not match the learned texts; "
                "`nbstream rebuild` recounts them"
            )
        return changes._replace(counts=np.maximum(0, counts))

    def under(self, keys: Array, labels: Iterable[str], places: Array) -> Array:
        """The count of each word or pair under the label at its place in `labels`."""
        counts = np.empty(len(keys), np.int64)
        read_cells(self._table, keys, self._numbers(labels)[places], counts)
        return counts

    def _numbers(self, labels: Iterable[str]) -> Array:
        return np.array([self._label_numbers.get(label, -1) for label in labels], np.int32)

    def columns(self, labels: Sequence[str]) -> Array:
        """For each label number, the label's place in `labels`, or -1."""
        places = {label: place for place, label in enumerate(labels)}
        return np.array([places.get(label, -1) for label in self._label_numbers], np.int64)

    def lookup(self, names: Sequence[str], labels: Sequence[str]) -> Array:
        """The counts of the named features, as names x labels."""
        return self.rows(parse(joined(names), len(names)).keys, labels)

    def rows(self, keys: Array, labels: Sequence[str]) -> Array:
        """The counts of words or pairs, as keys x labels."""
        out = np.empty((len(keys), len(labels)))
        read_rows(self._table, keys, self.columns(labels), out)
        return out

    def words(self) -> list[str]:
        """Every word met, including some whose counts have since fallen to zero."""
        return listed(self._words.getvalue())
