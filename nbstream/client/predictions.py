"""Predictions, by row and by column."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import repeat
from typing import Any, ClassVar, Self, cast, overload

import msgspec
import numpy as np
from msgspec.structs import astuple

from nbstream.store import wire

_DECIMALS = 8  # the probabilities are float32; more digits would be noise


class Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    """`label` is None, with a `reason`, if the text has no words or the model too few labels."""

    id: str | None
    label: str | None
    confidence: float | None
    probabilities: dict[str, float]
    reason: str | None = None
    meta: Any = None
    explanation: dict[str, Any] | None = None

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
    """A type that is written like a dict of `classes`, and is made in a fifth of the time."""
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
    ) -> None:
        # A label can appear or go between two batches of one call.
        self.classes: list[str] = sorted(
            {n for reply in replies for n in reply.classes}, key=str.casefold
        )
        columns = {name: column for column, name in enumerate(self.classes)}
        self.matrix: wire.Matrix = np.zeros(
            (sum(r.size for r in replies), len(columns)), np.float32
        )
        self._ids, self._metas = ids, metas if metas.count(None) < len(metas) else ()
        #: The index of the pandas Series that the texts came in, which `pandas.DataFrame` gets back.
        self.row_names: Sequence[Any] = ()
        self.reasons: dict[int, str] = {}
        self._explanations: dict[int, dict[str, Any] | None] = {}
        first = 0
        for reply in replies:
            own = (
                slice(None)
                if reply.classes == self.classes
                else [columns[n] for n in reply.classes]
            )
            self.matrix[first : first + reply.size, own] = reply.probabilities()
            self.reasons |= {first + row: reason for row, reason in reply.reasons.items()}
            self._explanations |= enumerate(reply.explanations, first)
            first += reply.size

    @classmethod
    def of_pushed(cls, reply: wire.Reply) -> Self:
        return cls([reply], reply.ids, wire.decode_metas(reply.metas))

    @cached_property
    def labels(self) -> list[str | None]:
        names = np.array([*self.classes, None], object)
        return cast(list[str | None], names[wire.top_labels(self.matrix)[0]].tolist())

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
        return self._rows(range(len(self)), _struct_of(tuple(self.classes)))

    def _rows(self, rows: range, struct: type | None = None) -> list[Prediction]:
        chosen = np.arange(rows.start, rows.stop, rows.step)
        numbers = self.matrix[chosen].astype(np.float64).round(_DECIMALS)
        shares: Iterator[Any] = (
            map(struct, *numbers.T.tolist())
            if struct
            else map(dict, map(zip, repeat(self.classes), numbers.tolist()))
        )
        ids = map(self._ids.__getitem__, rows) if self._ids else repeat(None)
        labels, confidences = (
            map(self.labels.__getitem__, rows),
            wire.top_labels(numbers)[1].tolist(),
        )
        found: list[Prediction] = list(map(Prediction, ids, labels, confidences, shares))
        if self.reasons or self._metas or self._explanations:
            for row, prediction in zip(rows, found, strict=True):
                if prediction.label is None:
                    prediction.confidence, prediction.probabilities = None, {}
                    prediction.reason = self.reasons.get(row)
                prediction.meta = self._metas[row] if self._metas else None
                prediction.explanation = self._explanations.get(row)
        if len(self.row_names):
            return [
                _IndexedPrediction(*(*astuple(own), self.row_names[row]))
                for row, own in zip(rows, found, strict=True)
            ]
        return found
