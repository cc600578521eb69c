"""A model's settings and the reports that users read."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from nbstream.errors import InputError
from nbstream.rows import MAX_LABELS, clean_label

Algorithm = Literal["auto", "multinomial", "complement"]
DictionaryEntry = tuple[str, Annotated[int, Field(ge=0, lt=2**40)] | None]


class Settings(BaseModel):
    """What `create` fixes for the life of a model."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    algorithm: Algorithm = "auto"
    alpha: float = Field(default=1.0, gt=0, le=1e9)
    holdout: float = Field(default=0.1, ge=0, le=1)
    holdout_window: int = Field(default=1000, ge=1, le=100_000)
    strict_holdout: bool = False
    keep_last: int | None = Field(default=None, ge=1)
    labels: tuple[str, ...] | None = Field(default=None, min_length=2, max_length=MAX_LABELS)
    stopwords: tuple[str, ...] = ()
    user_dict: tuple[DictionaryEntry, ...] = ()
    han_only: bool = False
    remember_days: float = Field(default=30, ge=0)
    remember_mb: float = Field(default=256, ge=0)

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

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Validate `options`, with a one-line message for the first that is wrong."""
        try:
            return cls(**options)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{first['loc'][0]}: {first['msg']}") from None


class Report(BaseModel):
    """Fields can be read as attributes or by name, as in the JSON."""

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


class LearnReport(Report):
    """What became of each row: `replaced` is a known id that came with another text."""

    learned: int = 0
    relabelled: int = 0
    replaced: int = 0
    duplicates: int = 0
    skipped: int = 0


class ForgetReport(Report):
    forgotten: int = 0
    unknown: int = 0


class PushReport(Report):
    """Rows queued, by what will be done with them."""

    learn: int = 0
    classify: int = 0
    forget: int = 0
    skipped: int = 0


class LabelScores(Report):
    precision: float
    recall: float
    f1: float
    support: int


class Scores(Report):
    """`low` and `high` bound a 95% interval; `confusion` is actual -> predicted -> count."""

    n: int = 0
    accuracy: float | None = None
    low: float | None = None
    high: float | None = None
    majority: float | None = None
    macro_f1: float | None = None
    per_label: dict[str, LabelScores] = {}
    confusion: dict[str, dict[str, int]] = {}


class TimedScores(Scores):
    seconds: float


class Evaluation(Report):
    folds: int
    texts: int
    results: dict[str, TimedScores]


class HistoryPoint(Report):
    """The rolling accuracy when `scored` texts had been scored in all."""

    time: float
    scored: int
    accuracy: float
    low: float
    high: float
    fallen: bool


class Fall(Report):
    """A figure that is down by more than chance explains. The accuracy has no `label`."""

    measure: Literal["accuracy", "recall", "precision"]
    label: str | None
    before: float
    recent: float


class Drift(Report):
    """What is down. `before` and `recent` are those of the first fall, which is the accuracy's if any."""

    fallen: bool = False
    before: float | None = None
    recent: float | None = None
    falls: list[Fall] = []


class Feedback(Report):
    """Labels for texts that were classified earlier, and how many matched the prediction."""

    n: int = 0
    agreed: int = 0
    agreement: float | None = None


class Memory(Report):
    """Bytes that the whole Redis uses, and its `maxmemory` if it has one."""

    used: int
    limit: int | None


class Stats(Report):
    model: str
    algorithm: Algorithm
    texts: int
    labels: dict[str, int]
    held_out: int
    holdout: Scores
    drift: Drift
    history: list[HistoryPoint]
    feedback: Feedback
    rows_learned: int
    rows_classified: int
    queued: int
    failed: int
    unread: int
    remembered: int
    workers: int
    memory: Memory


class CheckReport(Report):
    """`examples` describes the first few of the `differences`."""

    ok: bool
    texts: int
    counts: int
    differences: int
    examples: list[str]


class WordCount(Report):
    count: int
    probability: float
    fraction: str


class TellingWord(Report):
    word: str
    count: int
    weight: float


class Inspection(Report):
    """`words` is word -> label -> its count; `keys` names each label's hash in Redis."""

    priors: dict[str, float]
    vocabulary: int
    words: dict[str, dict[str, WordCount]]
    telling: dict[str, list[TellingWord]]
    keys: dict[str, str]


class ReviewItem(Report):
    id: str
    text: str
    label: str | None
    confidence: float | None
    audit: bool


class FailedRow(Report):
    """A row that was accepted and could not be done. `number` is its place in submission order."""

    number: int
    action: Literal["learn", "classify", "forget", "unreadable"]
    reason: str
    time: float
    id: str | None = None
    text: str | None = None
    label: str | None = None
    meta: Any = None
