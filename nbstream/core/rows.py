"""Rows: what counts as a row, an id and a text, wherever they come from."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import repeat
from typing import Any, Literal

import msgspec

from nbstream.core.errors import InputError
from nbstream.core.labels import Labels, clean_label, is_list
from nbstream.core.notes import NO_NOTES, NOTE_FIELDS, Notes, notes_of
from nbstream.core.scalars import as_string

MAX_TEXT_LENGTH = 1_000_000
MAX_ID_LENGTH = 1000
MAX_META_BYTES = 100_000
MAX_META_DEPTH = 50

decode_json = msgspec.json.Decoder().decode
JSON_ERRORS = ValueError, RecursionError, msgspec.DecodeError


#: `label` gives a label to the text that has the row's id, `undo` takes labels back, and `forget` removes it.
Action = Literal["learn", "label", "undo", "forget", "classify"]
QueueName = Literal["learn", "classify"]


class Row(msgspec.Struct, array_like=True, gc=False):
    """One operation. `position` and `source` say where in the input it came from."""

    action: Action
    text: str | None
    label: str | None = None
    id: str | None = None
    meta: Any = None
    position: int = 0
    source: str | None = None
    record: Any = None  # the input's columns, for output that repeats them
    notes: Notes = NO_NOTES

    def drop_label(self) -> None:
        """Make it a text to classify, whatever label it came with."""
        if self.text is None:
            raise InputError("there is no text to classify")
        self.action, self.label = "classify", None


def text_id(text: str) -> str:
    """The id of a text that was learned without one: the start of its SHA-256.

    >>> text_id("I love this phone")
    '0f20e0d2c704051eb16a08a7'
    """
    return sha256(text.encode()).hexdigest()[:24]


def clean_text(value: Any) -> str:
    text = as_string(value, "text") or ""
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(
            f"the text has {len(text):,} characters and the limit is {MAX_TEXT_LENGTH:,}; "
            "is a quote left open, or a whole file in one row?"
        )
    return text


def clean_id(value: Any) -> str | None:
    if isinstance(value, float) and abs(value) >= 2**53:
        raise InputError(f"the id {value} is a rounded number; store long ids as text")
    identifier = (as_string(value, "id") or "").strip()
    if len(identifier) > MAX_ID_LENGTH:
        raise InputError(f"the id is longer than {MAX_ID_LENGTH:,} characters")
    return identifier or None


def plain_ids(values: Sequence[Any]) -> list[str] | None:
    """What `clean_id` gives, for a whole column and far quicker. None if some id needs its care."""
    with suppress(TypeError, ValueError):
        ids = list(map(str if set(map(type, values)) == {int} else str.strip, values))
        if all(ids) and "".join(ids).encode() and max(map(len, ids)) <= MAX_ID_LENGTH:
            return ids
    return None


def _as_json(value: Any) -> Any:
    """pandas' and NumPy's scalars as JSON has them."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it holds a {type(value).__name__}")


encode_json = msgspec.json.Encoder(enc_hook=_as_json).encode


def _depth_within(value: Any, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels >= 0 and all(_depth_within(item, levels - 1) for item in inner)


def checked_meta(meta: Any) -> Any:
    """Refuse a meta that could not make the way to a worker and back."""
    try:
        encoded = encode_json(meta)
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
    if text is None and label and identifier:
        return Row("label", None, label, identifier, meta, position, source)
    action: Action = "learn" if label else "classify"
    return Row(action, clean_text(text), label, identifier, meta, position, source)


def plain_rows(
    positions: Iterable[int],
    texts: Sequence[Any],
    labels: Sequence[Any] = (),
    ids: Sequence[Any] = (),
    source: str | None = None,
    notes: Notes = NO_NOTES,
) -> list[Row] | None:
    """What `make_row` gives, for whole columns and far quicker. None if some row needs its care."""
    if set(map(type, texts)) != {str}:
        return None
    nothing = repeat(None)
    try:
        joined = "".join(texts)
        joined.encode("utf-32-le")  # This raises at a lone surrogate.
        if len(joined) > MAX_TEXT_LENGTH and max(map(len, texts)) > MAX_TEXT_LENGTH:
            return None
        cleaned = list(map(clean_label, labels)) if labels else [None] * len(texts)
        actions: list[Action] = ["learn" if label else "classify" for label in cleaned]
        own_ids = plain_ids(ids) or map(clean_id, ids) if ids else nothing
        return list(
            map(
                Row,
                actions,
                texts,
                cleaned,
                own_ids,
                nothing,
                positions,
                repeat(source),
                nothing,
                repeat(notes),
            )
        )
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
        return Row("forget", None, None, identifier, None, position, source)
    text = item.get("text")
    meta = item.get("meta")
    label = item.get("label")
    if label is None and is_list(several := item.get("labels")):
        label = Labels(several)
    elif isinstance(label, list) and len(label) > 1 and not isinstance(label, Labels):
        raise InputError(
            f'the row has {len(label)} labels under "label"; several go under "labels"'
        )
    row = make_row(text, label, item.get("id"), meta, position, source)
    if not NOTE_FIELDS.isdisjoint(item):
        row.notes = notes_of(item)
    if meta is not None:
        checked_meta(meta)
    if text is None and row.text is not None and "text" not in item:
        raise InputError('the row needs a "text", or an "id" with a "label"')
    return row


def parse_json(source: str) -> Any:
    try:
        return decode_json(source)
    except JSON_ERRORS:
        pass  # pandas writes NaN and a cut tweet ends in half an emoji; only `json` takes those
    try:
        return json.loads(source)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, " if error.lineno > 1 else ""
        raise InputError(f"not valid JSON: {error.msg} ({place}column {error.colno})") from None
    except (ValueError, RecursionError):
        raise InputError("not valid JSON: a number is too long or the nesting too deep") from None
