"""Open a file or a pipe as text."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import chardet

from nbstream.core.errors import InputError
from nbstream.core.rows import MAX_TEXT_LENGTH

_HEAD_BYTES = 1 << 16
_LONGEST_LINE = 8 * MAX_TEXT_LENGTH  # JSON may spell a character in six
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]
_ENCODINGS += ["big5", "cp1251", "cp932", "cp949"]  # or they would be taken for the last two
_NOT_ASCII = re.compile("[^\x00-\x7f\ufffd]")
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


def _encoding_of(sample: bytes) -> str:
    # One stray byte makes chardet take UTF-8 for Windows-1252, which would garble all the rest.
    as_utf8 = sample.decode(errors="replace")
    if b"\0" not in sample[:8] and len(_NOT_ASCII.findall(as_utf8)) >= as_utf8.count("\ufffd"):
        return "utf-8"
    found = chardet.detect(
        sample, max_bytes=2 * _HEAD_BYTES, include_encodings=_ENCODINGS, no_match_encoding="utf-8"
    )
    return found["encoding"] or "utf-8"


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
        self.name = name
        self.is_live = not stream.seekable()
        self._stream = (
            gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
        )
        self.head: bytes = self._stream.read1(_HEAD_BYTES) if self.is_live else b""
        while len(self.head) < _HEAD_BYTES and not (self.is_live and b"\n" in self.head.lstrip()):
            if not (more := self._stream.read1(_HEAD_BYTES - len(self.head))):
                break
            self.head += more

    def binary(self) -> IO[bytes]:
        return io.BufferedReader(_Replayed(self.head, self._stream), _HEAD_BYTES)

    def text(self, encoding: str | None) -> "Text":
        if encoding is None:
            sample = self._telling_sample()
            encoding = _encoding_of(sample)
            decoded = sample.decode(encoding, "replace")
            if decoded.count("\ufffd") + decoded.count("\0") > max(8, len(decoded) // 10):
                raise InputError(
                    f"{self.name} is not text in UTF-8, UTF-16, GB18030 or Windows-1252; "
                    "if it is text, name its encoding with --encoding"
                )
        return Text(self, encoding)

    def _telling_sample(self) -> bytes:
        """The bytes from where a file stops being plain ASCII, which may be near its end."""
        if self.is_live or len(self.head) < _HEAD_BYTES:
            return self.head
        resume, block = self._stream.tell(), self.head
        while block and block.isascii() and b"\0" not in block:
            block = self._stream.read(_HEAD_BYTES)
        sample = block + self._stream.read(2 * _HEAD_BYTES)
        self._stream.seek(resume)
        return bytes(sample)


class Text:
    """A source as text. `head` holds its first whole lines, for a look before it is read."""

    def __init__(self, source: Source, encoding: str) -> None:
        self.name, self.encoding = source.name, codecs.lookup(encoding).name.removesuffix("-sig")
        self._is_live = source.is_live
        codec = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        self.stream = io.TextIOWrapper(source.binary(), codec, errors="nbstream")
        self.start = source.head.decode(codec, "replace").lstrip("\ufeff")
        self.head = list(io.StringIO(self.start, newline=None))
        if len(source.head) >= _HEAD_BYTES and len(self.head) > 1:
            self.head.pop()

    def blocks(self) -> Iterator[list[str]]:
        """The lines, each with its "\\n": many at a time from a file, and one from a pipe."""
        number, size = 0, 0 if self._is_live else _HEAD_BYTES
        while block := self.stream.read(size) + self.stream.readline(_LONGEST_LINE):
            lines = io.StringIO(block).readlines()
            number += len(lines)
            if len(lines[-1]) >= _LONGEST_LINE:
                raise InputError(
                    f"{self.name}, line {number} is over {_LONGEST_LINE:,} characters long, and a "
                    f"text can have {MAX_TEXT_LENGTH:,}; is the format right? See --format"
                )
            # A byte-order mark can begin any line of files that were joined.
            yield [line.removeprefix("\ufeff") for line in lines] if "\ufeff" in block else lines

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self.blocks())
