"""A model's settings."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from nbstream.core import defaults
from nbstream.core.errors import InputError
from nbstream.core.labels import MAX_LABELS, LabelGuard, clean_label
from nbstream.core.notes import MAX_TAGS, clean_tags

DictionaryEntry = tuple[str, Annotated[int, Field(ge=0, lt=2**40)] | None]


class Settings(BaseModel):
    """What `create` sets and `rebuild` changes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    algorithm: defaults.AlgorithmName = defaults.ALGORITHM
    alpha: float = Field(default=defaults.ALPHA, gt=0, le=1e9)
    holdout: float = Field(default=defaults.HOLDOUT, ge=0, le=1)
    holdout_window: int = Field(default=defaults.HOLDOUT_WINDOW, ge=1, le=100_000)
    strict_holdout: bool = False
    keep_last: int | None = Field(default=None, ge=1)
    labels: tuple[str, ...] | None = Field(default=None, min_length=2, max_length=MAX_LABELS)
    stopwords: tuple[str, ...] = ()
    user_dict: tuple[DictionaryEntry, ...] = ()
    han_only: bool = False
    multi_label: bool = False
    clues: tuple[str, ...] = Field(default=(), max_length=MAX_TAGS)
    remember_days: float = Field(default=defaults.REMEMBER_DAYS, ge=0)
    remember_mb: float = Field(default=defaults.REMEMBER_MB, ge=0)

    @field_validator("labels", mode="before")
    @classmethod
    def _clean_labels(cls, labels: Any) -> Any:
        labels = labels.split(",") if isinstance(labels, str) else labels
        if not isinstance(labels, list | tuple | set):
            return labels
        return list(dict.fromkeys(filter(None, map(clean_label, labels))))

    @field_validator("user_dict", mode="before")
    @classmethod
    def _allow_bare_words(cls, entries: Any) -> Any:
        if not isinstance(entries, list | tuple | set):
            return entries
        return [(entry, None) if isinstance(entry, str) else entry for entry in entries]

    @field_validator("clues", mode="before")
    @classmethod
    def _clean_clues(cls, clues: Any) -> Any:
        clues = clues.split(",") if isinstance(clues, str) else clues
        return (
            list(clean_tags(dict.fromkeys(clues, "any")) or ())
            if isinstance(clues, list | tuple | set)
            else clues
        )

    @field_validator("multi_label", "clues")
    @classmethod
    def _need_auto(cls, value: object, known: ValidationInfo) -> object:
        if value and known.data.get("algorithm") != "auto":
            raise ValueError("only the algorithm `auto` has this")
        return value

    def label_guard(self, known: Iterable[str] = ()) -> LabelGuard:
        """For a model with these settings that has the `known` labels."""
        return LabelGuard(self.labels, known, multi_label=self.multi_label)

    @field_validator("strict_holdout")
    @classmethod
    def _leave_some_to_learn(cls, is_strict: bool, known: ValidationInfo) -> bool:
        if is_strict and known.data.get("holdout") == 1:
            raise ValueError("a strict holdout of 1 would leave no text to learn from")
        return is_strict

    @property
    def remember_seconds(self) -> float:
        return min(self.remember_days, 1e6) * 86_400 if self.remember_mb else 0

    @classmethod
    def of(cls, /, **options: Any) -> Self:
        """Validate `options`, with a one-line message for the first that is wrong."""
        try:
            return cls(**options)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}"
            ) from None
