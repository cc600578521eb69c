"""Predictions, by row and by column."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise, repeat
from typing import Any, ClassVar, Self, cast, overload

import msgspec
import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from nbstream.model.cuts import said
from nbstream.store import wire

_DECIMALS = 8  # The probabilities are float32, so more digits would be noise.
_MANY_ROWS = 50


class Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    """`label` is None, with a `reason`, if the text has no words or the model too few labels.

    A multi-label model gives `labels`; `label` is then the likeliest of those, if there are any, and `sure`
    is a list too. `sure` is None for a model without thresholds.
    """

    id: str | None
    label: str | None
    confidence: float | None
    probabilities: dict[str, float]
    reason: str | None = None
    meta: Any = None
    explanation: dict[str, Any] | None = None
    labels: list[str] | None = None
    sure: bool | list[str] | None = None
    tags: dict[str, str] | None = None

    def __getitem__(self, name: str) -> Any:
        if name not in Prediction.__struct_fields__:
            raise KeyError(name)
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(Prediction.__struct_fields__)

    def __len__(self) -> int:
        return len(Prediction.__struct_fields__)

    # It is a mapping too, so that pandas makes a table of predictions. A struct cannot inherit one.
    keys, values, items, get = Mapping.keys, Mapping.values, Mapping.items, Mapping.get

    def to_dict(self) -> dict[str, Any]:
        """As the command line and HTTP give it."""
        return dict(msgspec.to_builtins(self))


class _IndexedPrediction(Prediction, omit_defaults=True, gc=False):
    """pandas takes a table's index from its rows' `name`, if they say that they are Series."""

    name: Any = None
    _typ: ClassVar[str] = "series"

    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prediction) and self.to_dict() == other.to_dict()

    def to_dict(self) -> dict[str, Any]:
        return Prediction(*astuple(self)[:-1]).to_dict()


Mapping.register(Prediction)


@lru_cache(maxsize=16)
def _struct_of(classes: tuple[str, ...]) -> type | None:
    """A type that is written like a dict of `classes`. It is also the quickest way to make such dicts."""
    names = {f"_{number}": name for number, name in enumerate(classes)}
    with suppress(ValueError):  # msgspec takes no name that needs escaping
        return msgspec.defstruct("Shares", list(names), rename=names, gc=False) if classes else None
    return None


class Predictions(Sequence[Prediction]):
    """Predictions in input order.

    `matrix` is texts x `classes`, and its row is all zeros where there is no prediction.
    `reasons` says why, by position.
    """

    def __init__(
        self,
        replies: Sequence[wire.Reply],
        ids: Sequence[str | None] = (),
        metas: Sequence[Any] = (),
        tags: Sequence[dict[str, str] | None] = (),
    ) -> None:
        # A label can appear or go between two batches of one call.
        self.classes: list[str] = sorted(
            {n for reply in replies for n in reply.classes}, key=str.casefold
        )
        columns = {name: column for column, name in enumerate(self.classes)}
        self.matrix: wire.Matrix = np.zeros(
            (sum(r.size for r in replies), len(columns)), np.float32
        )
        self._ids = ids
        self._metas = metas if metas.count(None) < len(metas) else ()
        #: The index of the pandas Series that the texts came in, which `pandas.DataFrame` gets back.
        self.row_names: Sequence[Any] = ()
        self.reasons: dict[int, str] = {}
        self._explanations: dict[int, dict[str, Any] | None] = {}
        self._tags = tags
        self._is_multi_label = any(reply.multi_label for reply in replies)
        self._sure = (
            np.zeros(self.matrix.shape, np.bool_) if any(reply.cuts for reply in replies) else None
        )
        first = 0
        for reply in replies:
            own = (
                slice(None)
                if reply.classes == self.classes
                else [columns[n] for n in reply.classes]
            )
            self.matrix[first : first + reply.size, own] = reply.probabilities()
            if self._sure is not None:
                self._sure[first : first + reply.size, own] = reply.sure()
            self.reasons |= {first + row: reason for row, reason in reply.reasons.items()}
            self._explanations |= enumerate(reply.explanations, first)
            first += reply.size

    @classmethod
    def of_pushed(cls, reply: wire.Reply) -> Self:
        return cls([reply], reply.ids, wire.decode_metas(reply.metas), reply.tags)

    def parts(self, sizes: Iterable[int]) -> Iterator[Self]:
        """Cut them into consecutive runs of these sizes."""
        for first, end in pairwise(accumulate(sizes, initial=0)):
            part = copy(self)
            for name in ("labels", "sure", "_likeliest"):
                vars(part).pop(name, None)
            part.matrix = self.matrix[first:end]
            part._sure = None if self._sure is None else self._sure[first:end]
            part._ids = self._ids[first:end]
            part._metas = self._metas[first:end]
            part._tags = self._tags[first:end]
            part.reasons = {
                row - first: self.reasons[row] for row in range(first, end) if row in self.reasons
            }
            part._explanations = {
                row - first: self._explanations[row]
                for row in range(first, end)
                if row in self._explanations
            }
            yield part

    def _named(self, flags: NDArray[np.bool_]) -> list[list[str]]:
        found: list[list[str]] = [[] for _ in range(len(flags))]
        for row, column in zip(*(places.tolist() for places in flags.nonzero()), strict=True):
            found[row].append(self.classes[column])
        return found

    @cached_property
    def _likeliest(self) -> list[str | None]:
        best, confidence = wire.top_labels(self.matrix)
        if self._is_multi_label:
            best[~said(confidence, multi_label=True)] = -1
        return cast(list[str | None], np.array([*self.classes, None], object)[best].tolist())

    @cached_property
    def labels(self) -> list[Any]:
        """Each text's label or None or, from a multi-label model, the list of its labels."""
        return (
            self._named(said(self.matrix, multi_label=True))
            if self._is_multi_label
            else self._likeliest
        )

    @cached_property
    def sure(self) -> list[Any] | None:
        """Each prediction's `sure`, or None for a model without thresholds."""
        if self._sure is None:
            return None
        return (
            self._named(self._sure) if self._is_multi_label else np.any(self._sure, axis=1).tolist()
        )

    def __len__(self) -> int:
        return len(self.matrix)

    @overload
    def __getitem__(self, index: int) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> list[Prediction]: ...
    def __getitem__(self, index: int | slice) -> Prediction | list[Prediction]:
        chosen = range(len(self))[index]
        return (
            self._rows(chosen)
            if isinstance(chosen, range)
            else self._rows(range(chosen, chosen + 1))[0]
        )

    def __iter__(self) -> Iterator[Prediction]:
        for first in range(0, len(self), 1000):
            yield from self[first : first + 1000]

    def __repr__(self) -> str:
        return f"<Predictions: {len(self):,} texts, {len(self.classes)} classes>"

    def to_encode(self) -> list[Prediction]:
        """All of them, for msgspec to write and nothing else: `probabilities` may be no dict."""
        return self._rows(range(len(self)), as_dicts=False)

    def _shares(self, numbers: wire.Matrix, *, as_dicts: bool) -> list[Any]:
        """Each row's probabilities by label."""
        if len(numbers) < _MANY_ROWS or not (struct := _struct_of(tuple(self.classes))):
            return [dict(zip(self.classes, row, strict=True)) for row in numbers.tolist()]
        shares = list(map(struct, *numbers.T.tolist()))
        return list(msgspec.to_builtins(shares)) if as_dicts else shares

    def _rows(self, rows: range, *, as_dicts: bool = True) -> list[Prediction]:
        chosen = np.arange(rows.start, rows.stop, rows.step)
        numbers = self.matrix[chosen].astype(np.float64).round(_DECIMALS)
        shares = self._shares(numbers, as_dicts=as_dicts)
        ids = map(self._ids.__getitem__, rows) if self._ids else repeat(None)
        labels = map(self._likeliest.__getitem__, rows)
        confidences = wire.top_labels(numbers)[1].tolist()
        found: list[Prediction] = list(map(Prediction, ids, labels, confidences, shares))
        if (
            self.reasons
            or self._metas
            or self._explanations
            or self._tags
            or self._is_multi_label
            or self.sure
        ):
            for row, prediction in zip(rows, found, strict=True):
                if self._is_multi_label:
                    prediction.labels = self.labels[row]
                    prediction.confidence = prediction.confidence if prediction.label else None
                prediction.sure = self.sure[row] if self.sure else None
                prediction.tags = self._tags[row] if self._tags else None
                if row in self.reasons:
                    prediction.confidence, prediction.probabilities = None, {}
                    prediction.reason = self.reasons[row]
                prediction.meta = self._metas[row] if self._metas else None
                prediction.explanation = self._explanations.get(row)
        if len(self.row_names):
            return [
                _IndexedPrediction(*(*astuple(own), self.row_names[row]))
                for row, own in zip(rows, found, strict=True)
            ]
        return found
