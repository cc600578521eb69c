"""Reports as tables for people."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from nbstream.cli.common import counted, plain
from nbstream.core.reports import (
    Evaluation,
    Inspection,
    LearnedText,
    Scores,
    Stats,
    Thresholds,
    Trend,
)

_WIDEST_MATRIX = 12
_PIPED_WIDTH = 400


def console() -> Console:
    found = Console(highlight=False, markup=False, emoji=False)
    if not found.is_terminal:
        found.width = _PIPED_WIDTH
    return found


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> Table:
    """The first `left` columns hold text; the others, numbers."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        made.add_column(
            Text(plain(name)), justify="left" if place < left else "right", overflow="fold"
        )
    for row in rows:
        made.add_row(*(Text(f"{cell:,}" if isinstance(cell, int) else plain(cell)) for cell in row))
    return made


def accuracy_line(scores: Scores) -> str:
    return (
        f"{scores.accuracy:.1%} (95% interval {scores.low:.1%} to {scores.high:.1%}) on "
        f"{counted(scores.n, 'text')}; majority baseline {scores.majority:.1%}; "
        f"macro-F1 {scores.macro_f1:.1%}"
    )


def _score_tables(scores: Scores) -> list[RenderableType]:
    per_label = (
        (label, own.support, f"{own.precision:.1%}", f"{own.recall:.1%}", f"{own.f1:.1%}")
        for label, own in scores.per_label.items()
    )
    labels, confusion = list(scores.per_label), scores.confusion
    if len(labels) <= _WIDEST_MATRIX:
        cells = (
            [label, *(row.get(guess, 0) for guess in labels)] for label, row in confusion.items()
        )
        matrix = table(["actual \\ predicted", *labels], cells)
    else:
        mistakes = [(a, b, n) for a, row in confusion.items() for b, n in row.items() if a != b]
        commonest = sorted(mistakes, key=lambda mistake: -mistake[2])[:_WIDEST_MATRIX]
        matrix = table(["actual", "most often taken for", "texts"], commonest, left=2)
    each = table(["label", "scored", "precision", "recall", "F1"], per_label)
    return ["", each, "", matrix] if confusion else ["", each]


def stats(found: Stats) -> RenderableType:
    held = f", {found.held_out:,} held out" * bool(found.held_out)
    parts: list[RenderableType] = [
        f"Model {found.model} ({found.algorithm}): {counted(found.texts, 'text')}{held}"
    ]
    if found.labels:
        shares = (
            (label, texts, f"{texts / found.texts:.1%}") for label, texts in found.labels.items()
        )
        parts += ["", table(["label", "texts", "share"], shares)]
    scored = accuracy_line(found.holdout) if found.holdout.n else "no text has been scored yet"
    parts += ["", f"Rolling accuracy: {scored}"]
    for fall in found.drift.falls:
        what = f"The {fall.measure}" + f" of {plain(fall.label)}" * bool(fall.label)
        said = f"{what} has fallen, from {fall.before:.1%} to {fall.recent:.1%}."
        parts.append(Text(said, style="bold red"))
    if found.holdout.n:
        parts += _score_tables(found.holdout)
    if found.feedback.n:
        later = counted(found.feedback.n, "later label")
        parts += [
            "",
            f"Feedback: {found.feedback.agreement:.1%} of {later} agreed with the prediction",
        ]
    limit = f" of {found.memory.limit / 2**20:,.0f}" if found.memory.limit else ""
    queues = f"{found.queued:,} queued, {found.failed:,} failed, {found.unread:,} unread"
    queues += (
        f" by group {plain(found.slowest_group)}" * bool(found.slowest_group)
        + "; rebuilding" * found.rebuilding
    )
    memory = f"Redis uses {found.memory.used / 2**20:,.0f}{limit} MB"
    return Group(*parts, "", f"{counted(found.workers, 'worker')}; {queues}; {memory}")


def inspection(found: Inspection) -> RenderableType:
    priors = {label: f"{prior:.4f}" for label, prior in found.priors.items()}
    parts: list[RenderableType] = [f"The vocabulary has {counted(found.vocabulary, 'word')}."]
    for word, counts in found.words.items():
        rows = (
            (k, priors[k], own.count, own.fraction, f"{own.probability:.6f}")
            for k, own in counts.items()
        )
        parts += ["", table(["label", "prior", "count", f"P({word} | label)", "="], rows)]
    if found.telling:
        telling = (
            (k, priors[k], "  ".join(w.word for w in words)) for k, words in found.telling.items()
        )
        parts += ["", table(["label", "prior", "telling words"], telling, left=3)]
    return Group(*parts)


def thresholds(found: Thresholds) -> RenderableType:
    rows = (
        (
            label,
            f"{own.target:.1%}",
            *(("none yet", "-") if own.cut is None else (f"{own.cut:.4f}", f"{own.precision:.1%}")),
            f"{own.recall:.1%}",
            f"{own.review:.1%}",
        )
        for label, own in found.labels.items()
    )
    header = ["label", "target", "cut", "precision", "recall", "left for review"]
    return Group(table(header, rows), "", f"{found.review:.1%} of all texts get no sure label.")


def trends(found: Sequence[Trend]) -> RenderableType:
    """The commonest labels' corrected shares."""
    totals = Counter[str]()
    for trend in found:
        totals.update(trend.predicted)
    labels = sorted(label for label, _ in totals.most_common(_WIDEST_MATRIX // 2))
    rows = (
        (
            own.start,
            own.group or "all",
            own.texts,
            *(f"{own.shares.get(label, 0):.0%}" for label in labels),
        )
        for own in found
    )
    return table(["start", "group", "texts", *labels], rows, left=2)


def learned_texts(found: Sequence[LearnedText]) -> RenderableType:
    def shown(label: str | list[str] | None) -> str:
        return ", ".join(label) if isinstance(label, list) else label or ""

    header = ["id", "label", "by", "text"]
    if found[0].doubt is not None:
        header += ["predicted", "doubt"]
    rows = (
        (
            own.id,
            shown(own.label or own.labels),
            own.by or "",
            own.text[:200],
            shown(own.predicted),
            f"{own.doubt or 0:.1%}",
        )[: len(header)]
        for own in found
    )
    return table(header, rows, left=5)


def evaluation(found: Evaluation) -> RenderableType:
    results = (
        (
            name,
            f"{own.accuracy:.2%}",
            f"{own.low:.1%} to {own.high:.1%}",
            f"{own.macro_f1:.2%}",
            f"{own.seconds:.2f}",
        )
        for name, own in found.results.items()
    )
    own = found.results["nbstream"]
    return Group(
        f"{found.folds}-fold cross-validation on {counted(found.texts, 'text')}; "
        f"majority baseline {own.majority:.1%}",
        "",
        table(["classifier", "accuracy", "95% interval", "macro-F1", "seconds"], results),
        *_score_tables(own),
        "",
        f"Mean average precision: {own.mean_average_precision:.1%}",
        "",
        thresholds(found.thresholds),
    )
