"""Rows: what counts as an id, a text and a label, wherever they come from."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import repeat
from numbers import Number
from typing import Any

import msgspec

from nbstream.errors import InputError

MAX_TEXT_LENGTH = 1_000_000
MAX_LABEL_LENGTH = 200
MAX_ID_LENGTH = 1000
MAX_LABELS = 1000
MAX_META_BYTES = 100_000
MAX_META_DEPTH = 50

_SURROGATE = re.compile("[\ud800-\udfff]")
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u00ad"))
_decode_json = msgspec.json.Decoder().decode
_NO_LABEL = {"", "nan", "null", "#n/a"}


class Row(msgspec.Struct, array_like=True, gc=False):
    """One operation.

    A text with a label is learned and a text alone is classified. With no text, a label is for the
    text that has the id, and no label forgets that text.
    """

    text: str | None
    label: str | None = None
    id: str | None = None
    meta: Any = None
    position: int = 0
    source: str | None = None
    record: Any = None  # the input's columns, for output that repeats them

    @property
    def forgets(self) -> bool:
        return self.text is None and self.label is None

    @property
    def is_blank(self) -> bool:
        """Whether there is a text, and it is empty."""
        return self.text is not None and not self.text.strip()


def text_id(text: str) -> str:
    """The id of a text that was learned without one: the start of its SHA-256.

    >>> text_id("I love this phone")
    '0f20e0d2c704051eb16a08a7'
    """
    return sha256(text.encode()).hexdigest()[:24]


@lru_cache(maxsize=4 * MAX_LABELS)
def label_key(label: str) -> str:
    """The form in which labels are compared and stored.

    >>> label_key("Ｓｐａｍ") == label_key("SPAM")
    True
    """
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", label).casefold())


def _string(value: Any, what: str) -> str | None:
    """A scalar as a string, or None for the missing values of JSON, NumPy and pandas."""
    if isinstance(value, str):
        try:
            value.encode()  # several times quicker than searching
        except UnicodeEncodeError:
            return _SURROGATE.sub("\ufffd", value)
        return value if type(value) is str else str(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__name__ in ("bool", "bool_"):
        return str(value).lower()
    if isinstance(value, Number):
        return None if value != value else str(value).removesuffix(".0")
    hint = "; give one object per row, not one per column" * isinstance(value, dict | list)
    raise InputError(f"the {what} must be a string or a number, not {type(value).__name__}{hint}")


def clean_text(value: Any) -> str:
    text = _string(value, "text") or ""
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(
            f"the text has {len(text):,} characters and the limit is {MAX_TEXT_LENGTH:,}; "
            "is a quote left open, or a whole file in one row?"
        )
    return text


def clean_label(value: Any) -> str | None:
    """A label as it is shown, or None for no label.

    >>> [clean_label(value) for value in (" Spam ", 0, 1.0, "1.0", ["ham"], "", float("nan"))]
    ['Spam', '0', '1', '1', 'ham', None, None]
    """
    if type(value) is str:
        return _tidy_label(value)
    if isinstance(value, list | tuple | set):
        if len(value) > 1:
            raise InputError(f"the row has {len(value)} labels, and a text can have only one")
        value = next(iter(value), None)
    return _tidy_label(_string(value, "label") or "")


@lru_cache(maxsize=4 * MAX_LABELS)
def _tidy_label(raw: str) -> str | None:
    label = " ".join(_SURROGATE.sub("\ufffd", raw).translate(_INVISIBLE).split())
    if len(label) > MAX_LABEL_LENGTH:
        raise InputError(
            f"the label has {len(label):,} characters and the limit is {MAX_LABEL_LENGTH}; "
            "is the label column the right one?"
        )
    if label.lower() in _NO_LABEL:
        return None
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else label


def clean_id(value: Any) -> str | None:
    if isinstance(value, float) and abs(value) >= 2**53:
        raise InputError(f"the id {value} is a rounded number; store long ids as text")
    identifier = (_string(value, "id") or "").strip()
    if len(identifier) > MAX_ID_LENGTH:
        raise InputError(f"the id is longer than {MAX_ID_LENGTH:,} characters")
    return identifier or None


def _depth_within(value: Any, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels >= 0 and all(_depth_within(item, levels - 1) for item in inner)


def checked_meta(meta: Any) -> Any:
    """Refuse a meta that could not make the way to a worker and back."""
    try:
        encoded = msgspec.json.encode(meta)
        nested = encoded.count(b"[") + encoded.count(b"{") > MAX_META_DEPTH
        fits = not nested or _depth_within(msgspec.json.decode(encoded), MAX_META_DEPTH)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the meta is not JSON data: {error}") from None
    if not fits or len(encoded) > MAX_META_BYTES:
        raise InputError(
            f"the meta is over {MAX_META_BYTES:,} bytes or {MAX_META_DEPTH} levels deep"
        )
    return meta


def make_row(
    text: Any,
    label: Any = None,
    identifier: Any = None,
    meta: Any = None,
    position: int = 0,
    source: str | None = None,
) -> Row:
    """Clean a row's values. It never forgets: a missing text is empty unless id and label came."""
    if label is not None:
        label = clean_label(label)
    if identifier is not None:
        identifier = clean_id(identifier)
    if text is not None or not (label and identifier):
        text = clean_text(text)
    return Row(text, label, identifier, meta, position, source)


def plain_rows(
    positions: Iterable[int],
    texts: Sequence[Any],
    labels: Sequence[Any] = (),
    ids: Sequence[Any] = (),
    source: str | None = None,
) -> list[Row] | None:
    """What `make_row` gives, for whole columns and far quicker. None if some row needs its care."""
    if set(map(type, texts)) != {str}:
        return None
    nothing = repeat(None)
    try:
        if max(map(len, map(str.encode, texts))) > MAX_TEXT_LENGTH:
            return None
        cleaned = (
            map(clean_label, labels) if labels else nothing,
            map(clean_id, ids) if ids else nothing,
        )
        return list(map(Row, texts, *cleaned, nothing, positions, repeat(source)))
    except (UnicodeEncodeError, InputError):
        return None


def canonical_row(item: Any, position: int = 0, source: str | None = None) -> Row:
    """Read `{"id": ..., "text": ..., "label": ..., "meta": ...}` or `{"id": ..., "forget": true}`."""
    if type(item) is not dict:
        if isinstance(item, str):
            return make_row(item, None, None, None, position, source)
        if not isinstance(item, Mapping):
            kind = type(item).__name__
            raise InputError(f'a row must be an object like {{"text": ...}}, not {kind}')
    if item.get("forget") is True:
        if (identifier := clean_id(item.get("id"))) is None:
            raise InputError('a row that forgets needs an "id"')
        return Row(None, None, identifier, None, position, source)
    text, meta = item.get("text"), item.get("meta")
    row = make_row(text, item.get("label"), item.get("id"), meta, position, source)
    if meta is not None:
        checked_meta(meta)
    if text is None and row.text is not None and "text" not in item:
        raise InputError('the row needs a "text", or an "id" with a "label"')
    return row


def parse_json(source: str) -> Any:
    try:
        return _decode_json(source)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass  # pandas writes NaN and a cut tweet ends in half an emoji; only `json` takes those
    try:
        return json.loads(source)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, " if error.lineno > 1 else ""
        raise InputError(f"not valid JSON: {error.msg} ({place}column {error.colno})") from None
    except (ValueError, RecursionError):
        raise InputError("not valid JSON: a number is too long or the nesting too deep") from None


class TooManyLabelsError(InputError):
    """One label more than a model can hold."""


class LabelGuard:
    """Admits the labels that a model can take, and spells each as it was first seen."""

    def __init__(self, allowed: Iterable[str] | None, known: Iterable[str] = ()) -> None:
        self._closed = allowed is not None
        self.names = {label_key(name): name for name in allowed or known}

    def admit(self, label: str) -> str:
        key = label_key(label)
        if key not in self.names:
            if self._closed:
                raise InputError(
                    f"the model takes only the labels {', '.join(self.names.values())}"
                )
            if len(self.names) >= MAX_LABELS:
                raise TooManyLabelsError(
                    f"a model holds at most {MAX_LABELS:,} labels; "
                    "is the label column the right one?"
                )
            self.names[key] = label
        return self.names[key]
