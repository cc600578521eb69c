"""A batch's texts as one string of bytes, which crosses Redis and is tokenised with no object per text."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from nbstream.core.scalars import without_surrogates


class Texts(Sequence[str]):
    """Text `i` is `utf8[bounds[i]:bounds[i + 1]]`, and has `sizes[i]` bytes.

    >>> texts = Texts.of(["één", "", "three"])
    >>> texts[-1], list(texts[:2])
    ('three', ['één', ''])
    """

    def __init__(self, utf8: bytes, sizes: NDArray[Any]) -> None:
        self.utf8, self.sizes = utf8, sizes
        self.bounds = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=self.bounds[1:])
        self._starts, self._ends = self.bounds[:-1], self.bounds[1:]
        if self.bounds[-1] != len(utf8):
            raise ValueError("the texts' sizes do not add up")

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """Raises TypeError unless all are strings."""
        if isinstance(texts, cls):
            return texts
        try:
            return cls.of_bytes(list(map(str.encode, texts)))
        except UnicodeEncodeError:
            return cls.of(list(map(without_surrogates, texts)))

    @classmethod
    def of_bytes(cls, each: Sequence[bytes]) -> Self:
        return cls(b"".join(each), np.fromiter(map(len, each), "<u4", len(each)))

    @cached_property
    def _listed(self) -> list[str]:
        utf8, bounds = self.utf8, self.bounds.tolist()
        return [utf8[start:end].decode(errors="replace") for start, end in pairwise(bounds)]

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> "Texts": ...
    def __getitem__(self, index: int | slice) -> "str | Texts":
        if not isinstance(index, slice):
            return self.utf8[self._starts.item(index) : self._ends.item(index)].decode()
        chosen, at = range(len(self.sizes))[index], self.bounds.item
        if chosen.step != 1:
            return Texts.of(self._listed[index])
        return Texts(self.utf8[at(chosen.start) : at(chosen.stop)], self.sizes[index])
