"""A model's sparse counts in memory."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from nbstream.model.tally import NamedCounts, PairCounts, SomeCounts
from nbstream.text.grams import grams_of
from nbstream.text.hashing import VIEWS, WORD
from nbstream.text.names import joined, listed, parse, spell_again
from nbstream.text.tokens import Tokens


class NegativeCountError(ArithmeticError):
    """More was taken from a count than it held."""


def _owners(sizes: Mapping[str, int]) -> Array:
    """For each of some counts, its label's place in `sizes`."""
    return np.repeat(np.arange(len(sizes)), list(sizes.values()))


class Counts:
    """The counts of words and pairs under each label, and the sums over words for each gram.

    `seed` is that of the tokeniser whose keys they go by.
    """

    def __init__(self, seed: int, *, with_grams: bool) -> None:
        self._table = empty_table()
        self._seed, self._with_grams = seed, with_grams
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

    def store(self, new: SomeCounts) -> None:
        """Set these counts. Setting them again changes nothing."""
        self.settle()
        with self._writing():
            self._write_pairs(new.pairs, replace=True)
            self._store_named(new.named)

    def add(self, more: PairCounts) -> None:
        with self._writing():
            self._write_pairs(more, replace=False)

    def _write_pairs(self, pairs: PairCounts, *, replace: bool) -> None:
        keys = pairs.keys.copy()
        labels = self._enrolled(pairs.sizes)
        amounts = pairs.counts.copy()
        self._table, _ = write(self._table, keys, labels, amounts, replace=replace)

    def _enrolled(self, sizes: Mapping[str, int]) -> Array:
        """The number of each count's label. A new label is given one."""
        for label in sizes:
            self._label_numbers.setdefault(label, len(self._label_numbers))
        return np.asarray(self._numbers(sizes)[_owners(sizes)])

    def _store_named(self, new: NamedCounts) -> None:
        names = parse(self._seed, new.names, len(new.counts))
        changes = new.counts.copy()
        labels = self._enrolled(new.sizes)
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

    def after(self, changes: SomeCounts, *, approximate: bool = False) -> SomeCounts:
        """The counts that `changes` would lead to.

        Only `approximate` counts, which another tokeniser made, may lack what is taken from them.
        """

        def changed(keys: Array, by: NamedCounts | PairCounts) -> Array:
            counts = self.under(keys, by.sizes, _owners(by.sizes)) + by.counts
            if counts.min(initial=0) < 0 and not approximate:
                raise NegativeCountError(
                    "a count would fall below zero, so the counts do not match the learned texts; "
                    "`nbstream rebuild` recounts them"
                )
            return np.asarray(np.maximum(0, counts))

        named, pairs = changes
        names = parse(self._seed, named.names, len(named.counts))
        return SomeCounts(
            named._replace(counts=changed(names.keys, named)),
            pairs._replace(counts=changed(pairs.keys, pairs)),
        )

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
        return self.rows(parse(self._seed, joined(names), len(names)).keys, labels)

    def rows(self, keys: Array, labels: Sequence[str]) -> Array:
        """The counts of words or pairs, as keys x labels."""
        out = np.empty((len(keys), len(labels)))
        read_rows(self._table, keys, self.columns(labels), out)
        return out

    def words(self) -> list[str]:
        """Every word met, including some whose counts have since fallen to zero."""
        return listed(self._words.getvalue())
