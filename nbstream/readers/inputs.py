"""Work out what each input is, and read it."""

import gzip
import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from nbstream.core.errors import Failure, InputError
from nbstream.core.rows import MAX_TEXT_LENGTH, Row, make_row
from nbstream.readers import delimited, json_records, label_studio
from nbstream.readers.decoding import Source, Text, replaced_bytes
from nbstream.readers.feeds import FEEDS, feed_shape
from nbstream.readers.objects import Objects, Shape, dig, object_rows
from nbstream.readers.options import Options
from nbstream.readers.tables import by_number, header_options, numbered, table_rows

Rows = Iterator[Row | Failure]

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_TEXTS = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__"}
_JSON_FORMATS = {"json", "jsonl", "label-studio", "doccano", *FEEDS}


class Inputs:
    """Iterate to get the rows of all `paths`, with a `Failure` in the place of each bad one."""

    def __init__(self, paths: Sequence[str], options: Options) -> None:
        self._paths, self._options = paths, options
        #: (task, annotation, label) of each annotation met in an export of Label Studio.
        self.annotations: list[tuple[str, str, str]] = []
        try:
            modes = [os.fstat(0).st_mode if p == "-" else Path(p).stat().st_mode for p in paths]
        except OSError as error:
            raise InputError(f"cannot read {error.filename or 'stdin'}: {error.strerror}") from None
        #: Whether rows may be slow to come, and should be sent as they do.
        self.is_live = not all(stat.S_ISREG(mode) or stat.S_ISDIR(mode) for mode in modes)

    def __iter__(self) -> Rows:
        # Every file's header is read before the first row is given, so a wrong column stops them all.
        if len(self._paths) > 1 and not self.is_live:
            for path in self._paths:
                if path != "-":
                    next(self._read(path, replace(self._options, say=lambda _: None)), None)
        return chain.from_iterable(self._read(path, self._options) for path in self._paths)

    def _read(self, path: str, options: Options) -> Rows:
        name, replaced_before = "stdin" if path == "-" else path, replaced_bytes()
        say = options.say
        options = replace(options, say=lambda message: say(f"{name}: {message}"))
        try:
            if path == "-":
                yield from self._stream_rows(Source(name, sys.stdin.buffer), options)
            elif Path(path).is_dir():
                yield from _folder_rows(Path(path), options)
            else:
                with Path(path).open("rb") as file:
                    yield from self._stream_rows(Source(name, file), options)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{name} is a damaged or unfinished gzip file") from None
        except UnicodeError as error:
            raise InputError(f"{name} is not in the encoding given: {error}") from None
        except OSError as error:
            raise InputError(f"cannot read {error.filename or name}: {error.strerror}") from None
        if replaced := replaced_bytes() - replaced_before:
            options.say(
                f"replaced {replaced:,} undecodable byte(s); if that is a surprise, try --encoding"
            )

    def _stream_rows(self, source: Source, options: Options) -> Rows:
        options = replace(options, is_live=source.is_live)
        if options.format == "xlsx" or source.head.startswith(_WORKBOOK_MAGIC):
            from nbstream.readers.spreadsheet import workbook_rows

            return workbook_rows(source, options)
        text = source.text(options.encoding)
        if text.encoding != "utf-8" and not options.encoding:
            options.say(f"encoding {text.encoding}")
        suffix = Path(source.name.lower().removesuffix(".gz")).suffix[1:].replace("ndjson", "jsonl")
        kind = options.format or (suffix if suffix in ("csv", "tsv", "json", "jsonl") else None)
        if kind in _JSON_FORMATS or (not options.format and json_records.is_json(text)):
            return self._json_rows(text, options)
        if kind in ("lines", "labelled-lines"):
            return _line_rows(text, options, labelled=kind != "lines")
        return _delimited_rows(text, options, is_table=kind is not None)

    def _json_rows(self, text: Text, options: Options) -> Rows:
        records: Iterable[json_records.Record]
        if options.format != "jsonl" and json_records.is_document(text):
            source, records = f"{text.name}, item", json_records.document_records(text)
        else:
            events = options.format in FEEDS
            source, records = f"{text.name}, line", json_records.line_records(text, events=events)
        first = list(islice(records, 1))
        shape: Shape = Objects(options)
        if first and dig(first[0][1], "nbstream_export"):
            raise InputError(f"{text.name} is an export; restore it with `nbstream import`")
        if options.format in FEEDS:
            shape = feed_shape(options.format, options)
        elif options.format == "label-studio" or (first and label_studio.is_task(first[0][1])):
            options.say("an export of Label Studio")
            shape = label_studio.export_shape(options, lambda *each: self.annotations.append(each))
        return object_rows(source, chain(first, records), shape, options)


def _line_rows(text: Text, options: Options, *, labelled: bool) -> Rows:
    if not labelled and options.labels == "required":
        raise InputError(f"{text.name}: one text a line gives no labels to learn")
    if options.id_field or options.keep:
        raise InputError(f"{text.name} has no header, so no column for --id-field or --keep")
    return delimited.line_rows(text, options, labelled=labelled)


def _delimited_rows(text: Text, options: Options, *, is_table: bool) -> Rows:
    """`is_table`: the name or --format says so. Otherwise only a header makes it one."""
    separator, header = delimited.sniff(text, header_options(options))
    if header is None:
        return iter(())
    first_line = next(number for number, line in enumerate(text.head, 1) if line.strip())
    on_top = -header.earliness == first_line
    usual = header.named == 3 or (
        header.named == 2 and (is_table or (on_top and _is_plain(header.cells)))
    )
    if not usual and not (options.text_field or options.label_field):
        if not (header.named == 1 and on_top) and delimited.looks_labelled(text):
            return _line_rows(text, options, labelled=True)
        if not is_table and options.labels != "required":
            return _line_rows(text, options, labelled=False)
    header = numbered(header) if by_number(options) else header
    padded = f"{separator} " in text.head[max(0, -header.earliness - 1)] and header.earliness < 0
    cells = delimited.split(text.blocks(), separator, padded=padded)
    return table_rows(text.name, f"{text.name}, line", cells, header, options)


def _is_plain(names: Sequence[str]) -> bool:
    """Whether these read as column names, unlike the parts of "Thanks, great review"."""
    return not any(" " in name for name in names)


def _is_content(path: Path) -> bool:
    return not any(
        part.startswith((".", "~$")) or part.lower() in _NOT_TEXTS for part in path.parts
    )


def _folder_rows(folder: Path, options: Options) -> Rows:
    """Each file is a text, and the subfolder it is in names its label."""
    options.say("a text per file" + ", labelled by its subfolder" * (options.labels != "ignored"))
    within = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    paths = list(filter(_is_content, within))
    if options.labels != "ignored" and paths:
        if all(len(path.parts) == 1 for path in paths) and options.labels == "required":
            raise InputError(f"{folder} has no subfolder per label; to read its files, name them")
        if any(len(path.parts) > 2 and path.parts[0].lower() == "train" for path in paths):
            raise InputError(
                f"{folder} is split for training; give {folder / 'train'} or another part"
            )
    for number, path in enumerate(paths, 1):
        label = path.parts[0] if len(path.parts) > 1 and options.labels != "ignored" else None
        shown = os.fsencode(path).decode(errors="replace")
        try:
            with (folder / path).open("rb") as file:
                text = Source("it", file).text(options.encoding).stream.read(MAX_TEXT_LENGTH + 1)
            row = make_row(
                text.rstrip("\n"), label, None, {"file": shown}, number, f"{folder / shown}, file"
            )
        except InputError as error:
            yield Failure(number, str(error), f"{folder / shown}, file")
        else:
            row.record = (["file", "text"], [shown, row.text]) if options.with_records else None
            yield row
