"""Folders and zip files: of data files, or with a text in each file."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, NamedTuple

from nbstream.core.errors import Failure, InputError
from nbstream.core.rows import MAX_TEXT_LENGTH, Row, make_row
from nbstream.readers.decoding import SAMPLE_BYTES, Source, Text, guess_encoding, is_nearly_utf8
from nbstream.readers.options import Options

_NOT_CONTENT = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__"}
_ABOUT = re.compile(r"(readme|licen[cs]e|copying)\b.*", re.IGNORECASE)
_DATA_FILE = re.compile(r".*\.(csv|tsv|jsonl?|ndjson|xlsx|ods|parquet)(\.gz)?", re.IGNORECASE)
_X_POSTS = re.compile(r"(.*/)?data/tweets?(-part\d+)?\.js")


class Member(NamedTuple):
    path: PurePath
    open: Callable[[], AbstractContextManager[IO[bytes]]]

    @property
    def shown(self) -> str:
        return os.fsencode(self.path).decode(errors="replace")


def _content(members: list[Member], options: Options) -> list[Member]:
    """Leave out what file managers add, and the notes that come with a data set."""
    visible = [
        member
        for member in sorted(members, key=lambda member: member.path)
        if not any(
            part.startswith((".", "~$")) or part.lower() in _NOT_CONTENT
            for part in member.path.parts
        )
    ]
    posts = [member for member in visible if _X_POSTS.fullmatch(member.path.as_posix())]
    top = min((len(member.path.parts) for member in visible), default=0)
    is_about = [len(m.path.parts) == top and bool(_ABOUT.fullmatch(m.path.name)) for m in visible]
    kept = posts or [member for member, about in zip(visible, is_about, strict=True) if not about]
    if skipped := len(visible) - len(kept):
        options.say(
            f"skipped {skipped:,} file{'s' * (skipped > 1)} that hold{'s' * (skipped == 1)} no texts"
        )
    return kept


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def in_folder(folder: Path, options: Options) -> list[Member]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return _content(
        [Member(path.relative_to(folder), partial(_open, path)) for path in files], options
    )


def in_zip(archive: zipfile.ZipFile, options: Options) -> list[Member]:
    """A folder that was zipped whole is looked into, as if it had been unpacked."""
    files = [
        Member(PurePath(own.filename), partial(archive.open, own))
        for own in archive.infolist()
        if not own.is_dir()
    ]
    members = _content(files, options)
    while len({member.path.parts[0] for member in members}) == 1 and all(
        m.path.parts[1:] for m in members
    ):
        members = [member._replace(path=PurePath(*member.path.parts[1:])) for member in members]
    return members


def are_data_files(members: list[Member], options: Options, *, is_zip: bool) -> bool:
    """Whether each file holds many texts."""
    is_flat = all(len(member.path.parts) == 1 for member in members)
    named = any(
        _DATA_FILE.fullmatch(m.path.name) or _X_POSTS.fullmatch(m.path.as_posix()) for m in members
    )
    return named or bool(options.format) or (is_zip and is_flat)


def _shared_encoding(name: str, members: list[Member]) -> str:
    """One guess for all the files that are not UTF-8, since each alone is too short to tell."""
    sample = b""
    for member in members:
        with member.open() as file:
            if not is_nearly_utf8(head := file.read(SAMPLE_BYTES)) and b"\0" not in head:
                sample += head + b"\n"
        if len(sample) > SAMPLE_BYTES:
            break
    return guess_encoding(name, sample)


def text_per_file(name: str, members: list[Member], options: Options) -> Iterator[Row | Failure]:
    """The subfolder that a file is in names its label."""
    is_labelled = options.labels != "ignored"
    encoding = options.encoding
    options.say("a text per file" + ", labelled by its subfolder" * is_labelled)
    if is_labelled and members:
        if all(len(member.path.parts) == 1 for member in members) and options.labels == "required":
            raise InputError(
                f"{name} has no subfolder per label; give its texts one label with --label, or name its files"
            )
        if any(
            len(member.path.parts) > 2 and member.path.parts[0].lower() == "train"
            for member in members
        ):
            raise InputError(
                f"{name} is split for training; give {name}/train or another part, unpacked"
            )
    for number, member in enumerate(members, 1):
        label = member.path.parts[0] if len(member.path.parts) > 1 and is_labelled else None
        where = f"{name}/{member.shown}, file"
        try:
            with member.open() as file:
                source = Source("it", file)
                # UTF-16 and files that are not text have zero bytes, and need no help to be told.
                is_plain = not options.encoding and (
                    is_nearly_utf8(source.head) or b"\0" in source.head
                )
                if not (is_plain or encoding):
                    options.say(
                        f"encoding {(encoding := _shared_encoding(name, members[number - 1 :]))}"
                    )
                text = Text(source, None if is_plain else encoding).stream.read(MAX_TEXT_LENGTH + 1)
            row = make_row(
                text.replace("\r\n", "\n").rstrip("\n"),
                label,
                None,
                {"file": member.shown},
                number,
                where,
            )
        except InputError as error:
            yield Failure(number, str(error), where)
        else:
            row.record = (
                (["file", "text"], [member.shown, row.text]) if options.with_records else None
            )
            yield row
