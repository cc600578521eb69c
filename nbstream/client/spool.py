"""Sort any number of rows within bounded memory."""

import heapq
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import IO
from zlib import crc32

import msgspec
import numpy as np

from nbstream.core.rows import Row

_RUN_BYTES = 48 << 20
_ROW_OVERHEAD = 250
_ROWS_AT_ONCE = 20
_PAGES_PER_RUN = 500
_unpack = msgspec.msgpack.Decoder(list[Row]).decode


def scattered(row: Row) -> int:
    """A sort key that interleaves rows and, since the sort is stable, keeps each id's order."""
    return crc32((row.id or row.text or "").encode())


class Spool:
    """Reads all `rows` at once, keeping sorted runs in a temporary file. Iterate over it once."""

    def __init__(self, rows: Iterable[Row], key: Callable[[Row], int]) -> None:
        self._key = key
        self._file: IO[bytes] | None = None
        self._runs: list[list[tuple[int, int]]] = []
        self._last_run: list[Row] = []
        self._spilled = 0
        size, source = 0, iter(rows)
        while part := list(islice(source, _ROWS_AT_ONCE)):
            self._last_run += part
            size += sum([len(row.text or "") for row in part]) + _ROW_OVERHEAD * len(part)
            if size >= _RUN_BYTES:
                self._spill()
                size = 0

    def unsorted_if_within(self, rows: int, characters: int) -> Iterable[Row]:
        """The rows as they came if they are this few, otherwise sorted."""
        few = len(self) <= rows and not self._runs
        return (
            self._last_run
            if few and sum(len(r.text or "") for r in self._last_run) < characters
            else self
        )

    def __len__(self) -> int:
        return self._spilled + len(self._last_run)

    def __iter__(self) -> Iterator[Row]:
        last = self._sorted(self._last_run)
        return last if self._file is None else self._merged(self._file, last)

    def _sorted(self, rows: list[Row]) -> Iterator[Row]:
        keys = np.fromiter(map(self._key, rows), np.int64, len(rows))
        return map(rows.__getitem__, np.argsort(keys, kind="stable").tolist())

    def _merged(self, file: IO[bytes], last: Iterator[Row]) -> Iterator[Row]:
        with file:
            runs = [self._read(file, pages) for pages in self._runs]
            yield from heapq.merge(*runs, last, key=self._key)

    def _spill(self) -> None:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  # `__iter__` closes it
        run, self._last_run = list(self._sorted(self._last_run)), []
        step, pages = 1 + len(run) // _PAGES_PER_RUN, []
        for first in range(0, len(run), step):
            page = msgspec.msgpack.encode(run[first : first + step])
            pages.append((self._file.tell(), self._file.write(page)))
        self._runs.append(pages)
        self._spilled += len(run)

    @staticmethod
    def _read(file: IO[bytes], pages: list[tuple[int, int]]) -> Iterator[Row]:
        for offset, size in pages:
            file.seek(offset)
            yield from _unpack(file.read(size))
