"""The reports that users read."""

import time
from typing import Any, Literal, Self

from pydantic import BaseModel

from nbstream.core.defaults import AlgorithmName
from nbstream.core.labels import Labels, as_given, clean_label
from nbstream.core.notes import notes_of
from nbstream.core.rows import Row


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


class UndoReport(Report):
    """Texts that got an earlier label back, that are no longer learned, and that had nothing to undo."""

    restored: int = 0
    removed: int = 0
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
    mean_average_precision: float | None = None


class Threshold(Report):
    """From the confidence `cut` on, a label's predictions are sure. Without one, none is.

    `review` is the share of the label's predictions that are not sure.
    """

    target: float
    cut: float | None = None
    precision: float | None = None
    recall: float = 0
    review: float = 1


class Thresholds(Report):
    """`review` is the share of all texts that get no sure label."""

    labels: dict[str, Threshold] = {}
    review: float = 1


class CurvePoint(Report):
    cut: float
    precision: float
    recall: float


class Curves(Report):
    labels: dict[str, list[CurvePoint]] = {}


class Trend(Report):
    """The texts of one period and `group`, how many got each label, and the corrected `shares`."""

    start: str
    group: str | None
    texts: int
    predicted: dict[str, int]
    shares: dict[str, float]


class Evaluation(Report):
    folds: int
    texts: int
    results: dict[str, TimedScores]
    thresholds: Thresholds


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
    """Bytes that the whole Redis uses, and its `maxmemory` if it has one. Both need `INFO`."""

    used: int
    limit: int | None


class Stats(Report):
    model: str
    algorithm: AlgorithmName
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
    slowest_group: str | None
    remembered: int
    workers: int
    memory: Memory
    rebuilding: bool
    multi_label: bool
    version: str
    predicted: dict[str, int]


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
    """A multi-label model gives `labels` in the place of `label`."""

    id: str
    text: str
    label: str | None
    confidence: float | None
    audit: bool
    labels: list[str] | None = None
    tags: dict[str, str] = {}
    version: str


class LearnedText(Report):
    """`time` is when it was written, and `labelled` when `by` gave it its label or `labels`.

    A suspect has the `doubt` about that, from 0 to 1, and what the model would have `predicted` without it.
    """

    id: str
    text: str
    label: str | None = None
    labels: list[str] | None = None
    by: str | None = None
    tags: dict[str, str] = {}
    time: str | None = None
    labelled: str | None = None
    version: str
    doubt: float | None = None
    predicted: str | list[str] | None = None


class FailedRow(Report):
    """A row that was accepted and could not be done. `number` is its place in submission order."""

    number: int
    action: Literal["learn", "classify", "undo", "forget", "unreadable"]
    reason: str
    time: float
    id: str | None = None
    text: str | None = None
    label: str | list[str] | None = None
    meta: Any = None
    notes: dict[str, Any] = {}

    @classmethod
    def of(cls, row: Row, number: int, reason: str) -> Self:
        action = "learn" if row.action == "label" else row.action
        given = {
            "id": row.id,
            "text": row.text,
            "label": as_given(row.label),
            "meta": row.meta,
            "notes": row.notes.canonical(),
        }
        return cls(number=number, action=action, reason=reason, time=time.time(), **given)

    @classmethod
    def unreadable(cls, number: int, reason: str, text: str | None = None) -> Self:
        return cls(number=number, action="unreadable", reason=reason, time=time.time(), text=text)

    def row(self) -> Row | None:
        """The row to queue again, unless it could not be read."""
        if self.action == "unreadable":
            return None
        is_late_label = self.action == "learn" and self.text is None
        label = clean_label(Labels(self.label) if isinstance(self.label, list) else self.label)
        action = "label" if is_late_label else self.action
        return Row(action, self.text, label, self.id, self.meta, notes=notes_of(self.notes))
