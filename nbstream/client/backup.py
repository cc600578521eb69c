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
from msgspec.structs import replace

from nbstream.client.rebuilding import Import
from nbstream.client.spool import Spool
from nbstream.core.errors import Failure, InputError
from nbstream.core.files import replacing
from nbstream.core.labels import Labels, is_set, label_key, labels_in, respelled
from nbstream.core.notes import NO_NOTES, Notes
from nbstream.core.rows import Row, make_row
from nbstream.core.settings import Settings
from nbstream.model.cuts import clean_targets
from nbstream.store import ledger, models, thresholds
from nbstream.store.connection import Connection
from nbstream.store.ledger import Entry, Past
from nbstream.store.models import Model

EXPORT_VERSION = 2
_position = attrgetter("position")


class _Version(msgspec.Struct):
    nbstream_export: int


class _Header(_Version):
    texts: int
    settings: dict[str, object]
    thresholds: dict[str, float] = {}


class _Line(msgspec.Struct, omit_defaults=True):
    """A ledger's entry. An `earlier` text came before the row that last taught it.

    A line of version 1 has only the first three fields.
    """

    id: str
    text: str
    label: str | list[str]
    chosen: bool = False
    predicted: str = ""
    earlier: bool = False
    notes: Notes = NO_NOTES
    at: float = 0
    history: tuple[Past, ...] = ()


def _as_row(line: _Line, position: int) -> Row:
    """For sorting in a `Spool`. The other fields travel as JSON."""
    rest = msgspec.json.encode(replace(line, text=""))
    return Row("learn", line.text, None, None, rest, position)


def _from_row(row: Row) -> _Line:
    return replace(_decode_line(row.meta), text=row.text)


_decode_line = msgspec.json.Decoder(_Line).decode


class Export(NamedTuple):
    settings: Settings
    targets: dict[str, float]
    source: Import


def export_model(connection: Connection, model: Model, path: Path) -> int:
    """Give the number of texts written. Commits wait while the ledger is read."""
    with replacing(path, 0o600) as file:
        with ledger.paused(connection, model) as hold:
            names = models.label_names(connection, model.generation)
            targets = thresholds.read(connection, model.generation).targets

            def rows() -> Iterator[Row]:
                for page in ledger.pages(connection, model.generation):
                    hold()
                    for identifier, entry in page.items():
                        label = respelled(entry.label, names)
                        rest = (
                            entry.chosen,
                            entry.predicted,
                            bool(entry.first),
                            entry.notes,
                            entry.at,
                            entry.history,
                        )
                        yield _as_row(
                            _Line(
                                identifier,
                                entry.text,
                                labels_in(label) if is_set(label) else label,
                                *rest,
                            ),
                            entry.number,
                        )

            texts = ledger.size(connection, model.generation)
            spool = Spool(rows(), _position)
        distinct = (next(repeats) for _, repeats in groupby(spool, _position))
        lines = map(_from_row, distinct)
        encode = msgspec.json.Encoder().encode_lines
        with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
            packed.write(
                encode([_Header(EXPORT_VERSION, texts, model.settings.model_dump(), targets)])
            )
            while part := list(islice(lines, 200)):
                packed.write(encode(part))
    return texts


def _rows(path: Path, lines: Iterator[bytes], labels: dict[str, None]) -> Iterator[Row]:
    """Also gathers the `labels`."""
    for number, line in enumerate(map(_decode_line, lines)):
        try:
            row = make_row(
                line.text,
                Labels(line.label) if isinstance(line.label, list) else line.label,
                line.id,
            )
            if not (row.id and row.label):
                raise InputError("it has no id or no label")
        except InputError as error:
            raise InputError(str(Failure(number + 2, str(error), f"{path}, line"))) from None
        labels[row.label] = None
        yield _as_row(replace(line, id=row.id, label=row.label), number)


def _entry(row: Row) -> tuple[str, Entry]:
    line = _from_row(row)
    rest = (
        line.notes,
        line.at,
        line.chosen,
        label_key(line.predicted),
        int(line.earlier),
        line.history,
    )
    return line.id, Entry(row.position, str(line.label), line.text, *rest)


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
        Settings.of(**header.settings),
        clean_targets(header.thresholds),
        Import(len(spool), labels, map(_entry, spool), may_replace),
    )
