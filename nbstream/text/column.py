"""A batch's texts as one string, which crosses Redis and is tokenised with no object per text."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray


class Texts(Sequence[str]):
    """Text `i` is `joined[bounds[i]:bounds[i + 1]]`.

    >>> texts = Texts.of(["one", "", "three"])
    >>> texts[-1], list(texts[:2])
    ('three', ['one', ''])
    """

    def __init__(self, joined: str, lengths: NDArray[Any]) -> None:
        self.joined, self.lengths = joined, lengths
        self.bounds = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=self.bounds[1:])
        self._starts, self._ends = self.bounds[:-1], self.bounds[1:]
        if self.bounds[-1] != len(joined):
            raise ValueError("the texts' lengths do not add up")

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """Raises TypeError unless all are strings."""
        if isinstance(texts, cls):
            return texts
        return cls("".join(texts), np.fromiter(map(len, texts), "<u4", len(texts)))

    def sizes(self) -> list[int]:
        """About how many bytes each text is in UTF-8."""
        widening = len(self.joined.encode()) / max(1, len(self.joined))
        return list((self.lengths * widening).astype(np.int64).tolist())

    @cached_property
    def _listed(self) -> list[str]:
        bounds = self.bounds.tolist()
        return list(map(self.joined.__getitem__, map(slice, bounds, bounds[1:])))

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> "Texts": ...
    def __getitem__(self, index: int | slice) -> "str | Texts":
        if not isinstance(index, slice):
            return self.joined[self._starts.item(index) : self._ends.item(index)]
        chosen, at = range(len(self.lengths))[index], self.bounds.item
        if chosen.step != 1:
            return Texts.of(self._listed[index])
        return Texts(self.joined[at(chosen.start) : at(chosen.stop)], self.lengths[index])
