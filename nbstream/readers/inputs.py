"""Work out what each input is, and read it."""

import gzip
import os
import stat
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from nbstream.core.errors import Failure, InputError
from nbstream.core.rows import Row
from nbstream.core.scalars import MAX_NAME_LENGTH
from nbstream.readers import delimited, folders, json_records, label_studio, labelling, parquet
from nbstream.readers.decoding import Source, Text, replaced_bytes
from nbstream.readers.feeds import Feed
from nbstream.readers.objects import Objects, dig, object_rows
from nbstream.readers.options import FEEDS, Options
from nbstream.readers.vetting import RowNumbers, vetted

Rows = Iterator[Row | Failure]

_ZIP_MAGIC, _OLD_WORKBOOK_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_JSON_FORMATS = {"json", "jsonl", "label-studio", "doccano", *FEEDS}
_MOST_STRAY_BYTES = 20


def _naming(name: str, options: Options) -> Options:
    return replace(options, say=lambda message: options.say(f"{name}: {message}"))


class Inputs:
    """Iterate to get the rows of all `paths`, with a `Failure` in the place of each bad one."""

    def __init__(self, paths: Sequence[str], options: Options) -> None:
        if options.label or options.labels_file:
            options = replace(options, labels="ignored")
        self._paths, self._options = paths, options
        self._numbers = RowNumbers(options)
        #: The tasks and annotations met in an export of Label Studio.
        self.annotations: label_studio.Notes = {}
        try:
            modes = [os.fstat(0).st_mode if p == "-" else Path(p).stat().st_mode for p in paths]
        except OSError as error:
            raise InputError(f"cannot read {error.filename or 'stdin'}: {error.strerror}") from None
        #: Whether rows may be slow to come, and should be sent as they do.
        self.is_live = not all(stat.S_ISREG(mode) or stat.S_ISDIR(mode) for mode in modes)

    def __iter__(self) -> Rows:
        # Every file's first rows are read before any is given, so that a mistake in one stops them all.
        if len(self._paths) > 1 and not self.is_live:
            for path in self._paths:
                if path != "-":
                    next(self._read(path, replace(self._options, say=lambda _: None)), None)
            self._numbers = RowNumbers(self._options)
        return chain.from_iterable(map(self._signed, self._paths))

    def _signed(self, path: str) -> Rows:
        by = self._options.by or (
            Path(path).absolute().name[-MAX_NAME_LENGTH:] if path != "-" else ""
        )
        rows = self._read(path, self._options)
        has_labels = self._options.label or self._options.labels_file
        return (
            labelling.given_by(rows, by)
            if by and (has_labels or self._options.labels != "ignored")
            else rows
        )

    def _read(self, path: str, options: Options) -> Rows:
        name = "stdin" if path == "-" else path
        try:
            if path == "-":
                yield from self._file_rows(Source(name, sys.stdin.buffer), options)
            elif Path(path).is_dir():
                yield from self._member_rows(
                    name, folders.in_folder(Path(path), _naming(name, options)), options
                )
            else:
                with Path(path).open("rb") as file:
                    yield from self._file_rows(Source(name, file), options)
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile):
            raise InputError(f"{name} is a damaged or unfinished gzip or zip file") from None
        except UnicodeError as error:
            raise InputError(f"{name} is not in the encoding given: {error}") from None
        except OSError as error:
            raise InputError(f"cannot read {error.filename or name}: {error.strerror}") from None

    def _member_rows(
        self, name: str, members: list[folders.Member], options: Options, *, is_zip: bool = False
    ) -> Rows:
        if not folders.are_data_files(members, options, is_zip=is_zip):
            yield from self._labelled(
                name, folders.text_per_file(name, members, _naming(name, options)), options
            )
            return
        for member in members:
            with member.open() as file:
                yield from self._file_rows(Source(f"{name}/{member.shown}", file), options)

    def _file_rows(self, source: Source, options: Options) -> Rows:
        own = replace(_naming(source.name, options), is_live=source.is_live)
        if source.head.startswith(parquet.MAGIC) or own.format == "parquet":
            rows = parquet.parquet_rows(source, own)
        elif source.head.startswith((_ZIP_MAGIC, _OLD_WORKBOOK_MAGIC)):
            from nbstream.readers.spreadsheet import workbook_rows

            file = source.seekable()
            archive = zipfile.ZipFile(file) if source.head.startswith(_ZIP_MAGIC) else None
            if archive and _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                if any(member.flag_bits & 1 for member in archive.infolist()):
                    raise InputError(f"{source.name} needs a password; unpack it first")
                return self._member_rows(
                    source.name, folders.in_zip(archive, own), options, is_zip=True
                )
            file.seek(0)
            rows = workbook_rows(source.name, file, own)
        else:
            rows = self._text_rows(Text(source, own.encoding), own)
        return self._labelled(source.name, rows, own)

    def _labelled(self, name: str, rows: Rows, options: Options) -> Rows:
        if options.label:
            rows = labelling.with_label(rows, options.label)
        elif options.labels_file:
            rows = labelling.with_labels_from(rows, name, options.labels_file)
        if (options.labels != "ignored" or options.labels_file) and not options.as_is:
            rows = labelling.as_meant(rows, options)
        return vetted(name, rows, options, self._numbers)

    def _text_rows(self, text: Text, options: Options) -> Rows:
        if text.encoding != "utf-8" and not options.encoding:
            options.say(f"encoding {text.encoding}")
        suffix = Path(text.name.lower().removesuffix(".gz")).suffix[1:].replace("ndjson", "jsonl")
        kind = options.format or (suffix if suffix in ("csv", "tsv", "json", "jsonl") else None)
        replaced_before = replaced_bytes()
        if json_records.is_x_archive(text):
            yield from self._json_rows(text, replace(options, format="x"))
        elif kind in _JSON_FORMATS or (not options.format and json_records.is_json(text)):
            yield from self._json_rows(text, options)
        elif kind == "labelled-lines":
            yield from delimited.labelled_lines(text, options)
        elif kind in ("lines", "fasttext") or (not options.format and delimited.is_fasttext(text)):
            yield from delimited.plain_lines(text, options, fasttext=kind != "lines")
        else:
            is_table = bool(kind or options.delimiter)
            yield from delimited.table_or_lines(text, options, self.annotations, is_table=is_table)
        if replaced := replaced_bytes() - replaced_before:
            if replaced > _MOST_STRAY_BYTES and text.began_as_ascii and not options.encoding:
                raise InputError(
                    f"{text.name} began as ASCII, but {replaced:,} later bytes are not UTF-8; "
                    "name its encoding with --encoding"
                )
            options.say(
                f"replaced {replaced:,} undecodable byte(s); if that is a surprise, try --encoding"
            )

    def _json_rows(self, text: Text, options: Options) -> Rows:
        records: Iterable[json_records.Record]
        if options.format != "jsonl" and json_records.is_document(text):
            source = f"{text.name}, item"
            records = json_records.document_records(text, unwraps=options.format not in FEEDS)
        else:
            source = f"{text.name}, line"
            records = (
                json_records.event_records(text)
                if options.format in FEEDS
                else json_records.line_records(text)
            )
        first = list(islice(records, 1))
        records = chain(first, records)
        sample = first[0][1] if first else None
        if dig(sample, "nbstream_export"):
            raise InputError(f"{text.name} is an export; restore it with `nbstream import`")
        if options.format in FEEDS:
            yield from object_rows(source, records, feed := Feed(options.format, options), options)
            if feed.passed_over:
                options.say(f"skipped {feed.passed_over:,} event(s) that are not posts")
        elif options.format == "label-studio" or label_studio.is_task(sample):
            yield from label_studio.export_rows(source, records, options, self.annotations)
        else:
            yield from object_rows(source, records, Objects(options), options)
