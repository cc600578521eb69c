"""Export a model to one file, and read such a file.

The file is gzipped JSON Lines: a header with the version and the settings, then a line for each text,
oldest first. Counts are not in it; importing recounts them.
"""

import gzip
import zlib
from collections.abc import Iterator
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from nbstream.client.rebuilding import Import
from nbstream.client.spool import Spool
from nbstream.core.errors import Failure, InputError
from nbstream.core.files import replacing
from nbstream.core.labels import label_key
from nbstream.core.rows import Row, make_row
from nbstream.core.settings import Settings
from nbstream.store import ledger, models
from nbstream.store.connection import Connection
from nbstream.store.ledger import Entry
from nbstream.store.models import Model

EXPORT_VERSION = 2
_position = attrgetter("position")


class _Version(msgspec.Struct):
    nbstream_export: int


class _Header(_Version):
    texts: int
    settings: dict[str, object]


class _Line(msgspec.Struct, omit_defaults=True):
    """`chosen` and `predicted` are a ledger entry's.

    An `earlier` text came before the row that last taught it. A line of version 1
    has only the first three fields.
    """

    id: str
    text: str
    label: str
    chosen: bool = False
    predicted: str = ""
    earlier: bool = False


class Export(NamedTuple):
    settings: Settings
    source: Import


def export_model(connection: Connection, model: Model, path: Path) -> int:
    """Give the number of texts written. Commits wait while the ledger is read."""
    with replacing(path, 0o600) as file:
        with ledger.paused(connection, model) as hold:
            names = {
                key: own.name for key, own in models.labels(connection, model.generation).items()
            }

            def rows() -> Iterator[Row]:
                for page in ledger.pages(connection, model.generation):
                    hold()
                    for identifier, entry in page.items():
                        notes = entry.chosen, entry.predicted, bool(entry.first)
                        yield Row(
                            "learn", entry.text, names[entry.label], identifier, notes, entry.number
                        )

            texts = ledger.size(connection, model.generation)
            spool = Spool(rows(), _position)
        distinct = (next(repeats) for _, repeats in groupby(spool, _position))
        lines = (
            _Line(row.id or "", row.text or "", row.label or "", *row.meta) for row in distinct
        )
        encode = msgspec.json.Encoder().encode_lines
        with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
            packed.write(encode([_Header(EXPORT_VERSION, texts, model.settings.model_dump())]))
            while part := list(islice(lines, 200)):
                packed.write(encode(part))
    return texts


def _rows(path: Path, lines: Iterator[bytes], labels: dict[str, None]) -> Iterator[Row]:
    """Also gathers the `labels`."""
    for number, line in enumerate(map(msgspec.json.Decoder(_Line).decode, lines)):
        try:
            row = make_row(
                line.text, line.label, line.id, (line.chosen, line.predicted, line.earlier), number
            )
            if not (row.id and row.label):
                raise InputError("it has no id or no label")
        except InputError as error:
            raise InputError(str(Failure(number + 2, str(error), f"{path}, line"))) from None
        labels[row.label] = None
        yield row


def _entry(row: Row) -> tuple[str, Entry]:
    chosen, predicted, is_earlier = row.meta
    entry = Entry(
        row.position, row.label or "", row.text or "", chosen, label_key(predicted), int(is_earlier)
    )
    return row.id or "", entry


def read_export(path: Path, *, may_replace: bool) -> Export:
    """The whole file is read and checked before anything is stored."""
    labels: dict[str, None] = {}
    try:
        with gzip.open(path) as lines:
            first = lines.readline(1 << 28)
            if (
                version := msgspec.json.decode(first, type=_Version).nbstream_export
            ) > EXPORT_VERSION:
                raise InputError(
                    f"{path} is an export of version {version}; upgrade nbstream to read it"
                )
            header = msgspec.json.decode(first, type=_Header)
            spool = Spool(_rows(path, lines, labels), _position)
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError, UnicodeDecodeError):
        raise InputError(
            f"{path} is not a whole file from `nbstream export`; nothing changed"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(spool) != header.texts:
        raise InputError(f"{path} should hold {header.texts:,} texts but has {len(spool):,}")
    return Export(
        Settings.of(**header.settings), Import(len(spool), labels, map(_entry, spool), may_replace)
    )
