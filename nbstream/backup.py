"""Export a model to one file, and import it.

The file is gzipped JSON Lines: a header with the version and the settings, then a canonical row for
each text, oldest first. Counts are not in it; importing recounts them.
"""

import gzip
import secrets
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path

import msgspec

from nbstream import sending
from nbstream.batches import Queues
from nbstream.errors import InputError, MissingModelError, ModelError
from nbstream.files import replacing
from nbstream.observer import Observer
from nbstream.rows import LabelGuard, Row, make_row
from nbstream.schema import Settings
from nbstream.spool import Spool
from nbstream.store import keys, ledger, models, scripts
from nbstream.store.connection import Redis
from nbstream.store.ledger import Entry

EXPORT_VERSION = 1
_position = attrgetter("position")


class _Version(msgspec.Struct):
    nbstream_export: int


class _Header(_Version):
    texts: int
    settings: dict[str, object]


class _Line(msgspec.Struct):
    id: str
    text: str
    label: str


def export_model(connection: Redis, name: str, path: Path) -> int:
    """Give the number of texts written. Commits wait while the ledger is read."""
    if (model := models.find(connection, name, any_tokeniser=True)) is None:
        raise MissingModelError(name)
    with replacing(path, 0o600) as file:
        with ledger.paused(connection, model) as hold:
            labels = models.labels(connection, model.generation)

            def rows() -> Iterator[Row]:
                for page in ledger.pages(connection, keys.ledger(model.generation)):
                    hold()
                    for identifier, entry in zip(
                        page, map(Entry.decode, page.values()), strict=True
                    ):
                        yield Row(entry.text, entry.label, identifier.decode(), None, entry.number)

            texts = connection.hlen(keys.ledger(model.generation))
            spool = Spool(rows(), _position)
        distinct = (next(repeats) for _, repeats in groupby(spool, _position))
        lines = (_Line(r.id or "", r.text or "", labels[r.label or ""].name) for r in distinct)
        encode = msgspec.json.Encoder().encode_lines
        with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
            packed.write(encode([_Header(EXPORT_VERSION, texts, model.settings.model_dump())]))
            while part := list(islice(lines, 200)):
                packed.write(encode(part))
    return int(texts)


def _read(path: Path) -> tuple[Settings, Spool]:
    """The whole file is read and checked before anything is stored."""
    try:
        with gzip.open(path) as lines:
            first = lines.readline(1 << 28)
            if (
                version := msgspec.json.decode(first, type=_Version).nbstream_export
            ) != EXPORT_VERSION:
                raise InputError(
                    f"{path} is an export of version {version}; upgrade nbstream to read it"
                )
            header, decode = (
                msgspec.json.decode(first, type=_Header),
                msgspec.json.Decoder(_Line).decode,
            )
            source = f"{path}, line"
            rows = (
                make_row(line.text, line.label, line.id, None, number, source)
                for number, line in enumerate(map(decode, lines), 2)
            )
            spool = Spool(rows, _position)
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError, UnicodeDecodeError):
        raise InputError(
            f"{path} is not a whole file from `nbstream export`; nothing changed"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(spool) != header.texts:
        raise InputError(f"{path} should hold {header.texts:,} texts but has {len(spool):,}")
    return Settings.of(**header.settings), spool


def import_model(queues: Queues, path: Path, observer: Observer, *, overwrite: bool) -> int:
    """Recount the file under a hidden name, then switch. Give the number of texts now held."""
    connection, name = queues.connection, queues.model
    existing = models.find(connection, name, any_tokeniser=True)
    settings, spool = _read(path)
    occupied = ModelError(
        f"model {name!r} holds texts, which an import would replace; "
        "add --replace, or choose another --model"
    )
    if existing:
        settings = existing.settings
        if not overwrite and connection.exists(keys.ledger(existing.generation)):
            raise occupied
    observer.on_total(len(spool))
    models.drop_staging(connection, name)
    staging = name + keys.STAGING_MARK + secrets.token_hex(4)
    try:
        built = models.create(connection, staging, settings)
        intake = sending.Intake(settings, LabelGuard(settings.labels), 0)
        rows = sending.admitted(spool, intake.guard, Counter(), observer, mixed=False)
        # The ledger holds moderators' corrections too, which are no fair sample to score.
        sending.learn(replace(queues, model=staging), rows, observer, intake, scored=False)
        observer.raise_failures()
        generation = built.generation if built else ""
        outcome = scripts.run(connection, "switch", name, staging, generation, int(overwrite))
        if outcome == b"occupied":
            raise occupied
        if outcome == b"gone":
            raise ModelError(f"another import into {name!r} took over; this one changed nothing")
        return int(connection.hlen(keys.ledger(generation)))
    finally:
        models.drop(connection, staging)
