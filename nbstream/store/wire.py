"""Batches and their replies, which pass through Redis as MessagePack. Nothing here can name code to run."""

import secrets
from collections.abc import Sequence
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from nbstream.core.notes import NO_NOTES, Notes
from nbstream.core.rows import Action, QueueName, Row, encode_json
from nbstream.model.cuts import NEVER, said
from nbstream.store import room
from nbstream.text.column import Texts

Matrix = NDArray[np.floating]

#: When a learn batch brings the blend up to date after its rows: not, if fits have time left, or surely.
Refit = Literal["no", "if_cheap", "yes"]


_SMALL_ANSWER_BYTES = 50_000


class Batch(msgspec.Struct, omit_defaults=True):
    """Rows by column. An empty column stands for all None; `metas` is a JSON list.

    `actions` says which rows are for something other than their queue's name. Those have no text, and
    stand in `texts` as empty ones. If `notes` has one entry, it is every row's. `targets` changes the
    precisions that the model's thresholds aim for.
    """

    texts: Texts
    labels: list[str | None] = []
    ids: list[str | None] = []
    metas: bytes = b""
    actions: dict[int, Action] = {}
    notes: list[Notes] = []
    targets: dict[str, float] = {}
    refit: Refit = "no"
    #: Several callers wait for it, and more are likely to be waiting to send.
    is_shared: bool = False
    explain: bool = False
    curves: bool = False  # The reply is to hold what each label's cuts would give.
    unlisted: bool = False  # The predictions are not kept for `results`.
    #: The texts are words to look up. With none, this many telling words are listed.
    inspect: int = 0

    @classmethod
    def of(cls, rows: Sequence[Row], *, with_meta: bool = False, **options: Any) -> Self:
        texts = [row.text for row in rows]
        labels, ids = [row.label for row in rows], [row.id for row in rows]
        metas = [row.meta for row in rows] if with_meta else []
        try:
            column, actions = Texts.of(texts), {}  # type: ignore[arg-type]
        except TypeError:
            column = Texts.of([text or "" for text in texts])
            actions = {place: row.action for place, row in enumerate(rows) if row.text is None}
        return cls(
            column,
            labels if any(labels) else [],
            ids if any(ids) else [],
            encode_metas(metas),
            actions,
            shortened([row.notes for row in rows]),
            **options,
        )

    @classmethod
    def pushed(cls, queue: QueueName, rows: Sequence[Row]) -> Self:
        """For rows that nobody waits for."""
        return cls.of(rows, refit="if_cheap") if queue == "learn" else cls.of(rows, with_meta=True)

    def each_notes(self) -> list[Notes]:
        return self.notes if len(self.notes) > 1 else (self.notes or [NO_NOTES]) * len(self.texts)

    def rows(self, queue: QueueName) -> list[Row]:
        nothing = [None] * len(self.texts)
        columns = (
            self.texts,
            self.labels or nothing,
            self.ids or nothing,
            decode_metas(self.metas) or nothing,
        )
        rows = list(map(Row, [queue] * len(self.texts), *columns))
        for row, notes in zip(rows, self.each_notes(), strict=True):
            row.notes = notes
        for place, action in self.actions.items():
            rows[place].action, rows[place].text = action, None
        return rows


def shortened(notes: list[Notes]) -> list[Notes]:
    """A batch's column of notes."""
    if not notes or notes.count(notes[0]) < len(notes):
        return notes
    return [] if notes[0] == NO_NOTES else notes[:1]


def tags_in(notes: Sequence[Notes]) -> list[dict[str, str] | None]:
    """Each row's tags, or nothing if no row has any."""
    tags = [own.tags for own in notes]
    return tags if any(tags) else []


def encode_metas(metas: Sequence[Any]) -> bytes:
    return encode_json(metas) if any(meta is not None for meta in metas) else b""


def decode_metas(metas: bytes) -> list[Any]:
    return msgspec.json.decode(metas, type=list[Any]) if metas else []


class Header(msgspec.Struct):
    """If a batch is `awaited`, a caller waits for its reply. An `urgent` one is taken under any pressure.

    `growth` is how many bytes of Redis's memory are set aside for it while it is open.
    """

    queue: QueueName
    size: int
    has_ids: bool
    awaited: bool
    growth: int
    urgent: bool = False
    unlisted: bool = False
    bookmark: list[str] = []  # A feed, and how far this batch takes it.
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(12))

    @classmethod
    def of(
        cls,
        queue: QueueName,
        batch: Batch,
        packed: bytes,
        labels: int,
        *,
        awaited: bool,
        urgent: bool = False,
    ) -> Self:
        """`labels` is how many the model has."""
        size = len(batch.texts)
        if queue == "learn":
            growth = room.LEARNED_GROWTH * (len(packed) + room.ROW_BYTES * len(batch.actions))
            if not batch.labels:  # Forgetting is how memory is freed.
                growth, urgent = 0, True
        else:
            each = room.ROW_BYTES * bool(batch.ids) + room.PROBABILITY_BYTES * labels
            per_byte = room.LEARNED_GROWTH if batch.explain else room.CLASSIFIED_GROWTH
            growth = per_byte * len(packed) + 2 * each * size
            # A full Redis still answers small requests.
            if awaited and growth < _SMALL_ANSWER_BYTES:
                growth = 0
        return cls(queue, size, bool(batch.ids), awaited, growth, urgent, batch.unlisted)


class Claimant(msgspec.Struct):
    """A worker, and the models that it leaves to others, each with the time until which it does."""

    worker: str
    declined: dict[str, float] = {}


class Reply(msgspec.Struct, omit_defaults=True):
    """What one step of a batch gives its caller.

    `failures` and `outcomes` go by position in the batch, the prediction fields by position in the
    step. `matrix` is float32, `size` x `classes`; with a `matrix_token`, it is under a key of its own.
    If the model has thresholds, `cuts` holds one for each class.
    """

    failures: dict[int, str] = {}
    outcomes: dict[str, list[int]] = {}
    size: int = 0
    classes: list[str] = []
    matrix: bytes = b""
    matrix_token: str = ""
    reasons: dict[int, str] = {}
    explanations: list[dict[str, Any] | None] = []
    ids: list[str | None] = []
    metas: bytes = b""
    tags: list[dict[str, str] | None] = []
    multi_label: bool = False
    cuts: list[float] = []
    inspection: str = ""

    def probabilities(self) -> Matrix:
        return np.frombuffer(self.matrix, "<f4").reshape(self.size, len(self.classes))

    def sure(self) -> NDArray[np.bool_]:
        """Texts x classes: the predicted labels that reach their cut."""
        matrix = self.probabilities()
        return said(matrix, multi_label=self.multi_label) & (matrix >= (self.cuts or NEVER))


def top_labels(matrix: Matrix) -> tuple[NDArray[np.intp], Matrix]:
    """Each row's best column and its probability; -1 and 0 for a row with no prediction."""
    if not matrix.shape[1]:
        return np.full(len(matrix), -1), np.zeros(len(matrix), np.float32)
    best = matrix.argmax(axis=1)
    confidence = matrix[np.arange(len(matrix)), best]
    return np.where(confidence > 0, best, -1), confidence


def _pack_texts(texts: Texts) -> tuple[bytes, bytes]:
    return texts.utf8, texts.sizes.tobytes()


def _unpack_texts(_kind: type, packed: object) -> Texts:
    utf8, sizes = msgspec.convert(packed, tuple[bytes, bytes], builtin_types=[bytes])
    return Texts(utf8, np.frombuffer(sizes, "<u4"))


pack = msgspec.msgpack.Encoder(enc_hook=_pack_texts).encode
unpack_batch = msgspec.msgpack.Decoder(Batch, dec_hook=_unpack_texts).decode
unpack_reply = msgspec.msgpack.Decoder(Reply).decode
