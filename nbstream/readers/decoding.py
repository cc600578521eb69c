"""Open a file or a pipe as text."""

import codecs
import gzip
import io
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Any, cast

import chardet

from nbstream.core.errors import InputError
from nbstream.core.rows import MAX_TEXT_LENGTH

SAMPLE_BYTES = 1 << 20
_BLOCK = 1 << 16
_LONGEST_LINE = 8 * MAX_TEXT_LENGTH  # JSON may spell a character in six.
_NOT_ASCII = re.compile("[^\x00-\x7f\ufffd]")
_WINDOWS_LINE_END = re.compile("\r\r?\n")
_replaced = 0


def _replace_and_count(error: UnicodeError) -> tuple[str, int]:
    global _replaced
    assert isinstance(error, UnicodeDecodeError)
    _replaced += error.end - error.start
    return "\ufffd", error.end


codecs.register_error("nbstream", _replace_and_count)


def replaced_bytes() -> int:
    """How many undecodable bytes this process has replaced."""
    return _replaced


def is_nearly_utf8(sample: bytes) -> bool:
    """One stray byte makes chardet take UTF-8 for a Windows code page, which would garble all the rest."""
    text = sample.decode(errors="replace")
    return b"\0" not in sample[:8] and (
        sample.isascii() or len(_NOT_ASCII.findall(text)) >= text.count("\ufffd")
    )


def guess_encoding(name: str, sample: bytes) -> str:
    found = (
        "utf-8"
        if is_nearly_utf8(sample)
        else chardet.detect(sample, max_bytes=len(sample), prefer_superset=True)["encoding"]
    )
    if found is None:
        raise InputError(f"{name} is not text; if it is, name its encoding with --encoding")
    return codecs.lookup(found).name.removesuffix("-sig")


def _with_unix_line_ends(block: str) -> str:
    if block.count("\r") == block.count("\r\n"):  # This is usual, and far quicker to mend.
        return block.replace("\r", "")
    return _WINDOWS_LINE_END.sub("\n", block)


class _Replayed(io.RawIOBase):
    """A stream with its first bytes put back."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or int(self._rest.readinto1(buffer))


class Source:
    """An input's bytes, with a look at the first of them. A pipe is not waited on beyond a line."""

    def __init__(self, name: str, stream: Any) -> None:
        self.name, self.is_live = name, not stream.seekable()
        self._stream = (
            gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
        )
        self.head: bytes = b"" if self.is_live else self._stream.read(SAMPLE_BYTES)
        while self.is_live and len(self.head) < SAMPLE_BYTES and b"\n" not in self.head.lstrip():
            if not (more := self._stream.read1(_BLOCK)):
                break
            self.head += more

    def binary(self) -> IO[bytes]:
        return io.BufferedReader(_Replayed(self.head, self._stream), _BLOCK)

    def seekable(self) -> IO[bytes]:
        """For formats that are read from their end. A pipe is read into memory."""
        if self.is_live:
            return io.BytesIO(self.binary().read())
        self._stream.seek(0)
        return cast(IO[bytes], self._stream)


class Text:
    """A source as text. `head` holds its first whole lines, for a look before it is read."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.name, self._is_live = source.name, source.is_live
        self.encoding = encoding or guess_encoding(source.name, source.head)
        self.began_as_ascii = source.head.isascii() and not source.is_live
        codec = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        self.start = source.head[:_BLOCK].decode(codec, "replace").lstrip("\ufeff")
        # Where line feeds end the lines, a lone carriage return is a part of a text.
        newline = None if self.start.count("\r") > 2 * self.start.count("\n") else "\n"
        self.stream = io.TextIOWrapper(source.binary(), codec, "nbstream", newline)
        self.head = io.StringIO(self.start.replace("\r\n", "\n"), newline).readlines()
        if len(source.head) > _BLOCK and len(self.head) > 1:
            self.head.pop()

    def blocks(
        self, are_rows: Callable[[list[str]], bool] = lambda _: False
    ) -> Iterator[list[str]]:
        """The lines, each with its "\\n": many at a time from a file, and one from a pipe.

        A line is split at its carriage returns if the parts `are_rows`.
        """
        number, size = 0, 0 if self._is_live else _BLOCK
        while block := self.stream.read(size) + self.stream.readline(_LONGEST_LINE):
            if "\r" in block:
                block = _with_unix_line_ends(block)
            lines = io.StringIO(block).readlines()
            number += len(lines)
            if len(lines[-1]) >= _LONGEST_LINE:
                raise InputError(
                    f"{self.name}, line {number} is over {_LONGEST_LINE:,} characters long, and a "
                    f"text can have {MAX_TEXT_LENGTH:,}; is the format right? See --format"
                )
            if "\r" in block:
                split = ((line, io.StringIO(line, None).readlines()) for line in lines)
                lines = [
                    own
                    for line, parts in split
                    for own in (parts if len(parts) > 1 and are_rows(parts) else [line])
                ]
            # A byte-order mark can begin any line of files that were joined.
            yield [line.removeprefix("\ufeff") for line in lines] if "\ufeff" in block else lines

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self.blocks())
