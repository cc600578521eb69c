"""Parquet files, as data sets are published."""

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain, islice

from nbstream.core.errors import Failure, InputError
from nbstream.core.rows import Row
from nbstream.readers.decoding import Source
from nbstream.readers.headers import HEAD_ROWS, Header
from nbstream.readers.options import Options
from nbstream.readers.tables import Table

MAGIC = b"PAR1"
_ROWS_AT_ONCE = 2000


def parquet_rows(source: Source, options: Options) -> Iterator[Row | Failure]:
    if not find_spec("pyarrow"):
        raise InputError(
            f"{source.name} is Parquet, which needs pyarrow: install nbstream with its `parquet` extra"
        )
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(source.seekable())
        parts = (
            zip(*(column.to_pylist() for column in part.columns), strict=True)
            for part in file.iter_batches(_ROWS_AT_ONCE)
        )
        cells = enumerate(
            (["" if cell is None else cell for cell in row] for row in chain.from_iterable(parts)),
            1,
        )
        head = list(islice(cells, HEAD_ROWS))
        table = Table(f"{source.name}, row", Header(file.schema_arrow.names, 0, 3), head, options)
        table.describe()
        yield from table.rows(chain(head, cells))
    except pyarrow.ArrowException as error:
        raise InputError(f"{source.name} is a damaged Parquet file ({error})") from None
