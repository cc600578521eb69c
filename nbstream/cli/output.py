"""Write predictions: as JSON Lines, as a table on a terminal, or as CSV for a spreadsheet."""

import csv
import io
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import click
import msgspec

from nbstream.cli.common import plain
from nbstream.client.predictions import Prediction, Predictions
from nbstream.core.files import replacing
from nbstream.core.rows import Row, encode_json
from nbstream.readers.tables import FORMULA, PREDICTION_COLUMNS

#: Takes a batch's rows (none for pushed texts) and their predictions.
Writer = Callable[[Sequence[Row], Sequence[Prediction]], None]

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_FEATURES_SHOWN = 6
_encode_lines = msgspec.json.Encoder(enc_hook=str).encode_lines


def json_lines(file: IO[bytes]) -> Writer:
    def write(_rows: Sequence[Row], predictions: Sequence[Prediction]) -> None:
        if isinstance(predictions, Predictions):
            predictions = predictions.to_encode()
        file.write(_encode_lines(predictions))
        file.flush()

    return write


def _explained(explanation: dict[str, Any]) -> str:
    features = explanation["features"]
    toward = [f for f in features if f["weight"] > 0][:_FEATURES_SHOWN]
    away = [f for f in features if f["weight"] < 0][:_FEATURES_SHOWN]
    rest = sum(f["weight"] for f in features) - sum(f["weight"] for f in toward + away)
    lines = [
        f"{side:>8}  " + "  ".join(f'"{plain(f["feature"])}" {f["weight"]:+.2f}' for f in shown)
        for side, shown in (("toward", toward), ("away", away))
        if shown
    ]
    rival = explanation["against"] or f"no {explanation['label']}"
    total = f"{explanation['score']:+.2f} against {plain(rival)}"
    lines.append(
        f"{'score':>8}  {total}, with bias {explanation['bias']:+.2f} and other features {rest:+.2f}"
    )
    return "\n".join(lines)


def _labels(prediction: Prediction) -> str | None:
    return ", ".join(prediction.labels) if prediction.labels else prediction.label


def table() -> Writer:
    """Each batch is printed as it comes, so the first one sets the columns' widths."""
    from rich.cells import cell_len, set_cell_size
    from rich.console import Console

    width, columns = 0, Console().width

    def write(rows: Sequence[Row], predictions: Sequence[Prediction]) -> None:
        nonlocal width
        if not width:
            width = max([5, *(cell_len(name) for p in predictions for name in p.probabilities)])
            click.secho(f"{'label':{width}}   confidence  {'text' if rows else 'id'}", bold=True)
        for place, prediction in enumerate(predictions):
            label = plain(_labels(prediction) or "-")
            sure = "" if prediction.confidence is None else f"{prediction.confidence:.1%}"
            sure = f"sure {sure}" if prediction.sure else sure
            about = rows[place].text if rows else prediction.id or prediction.meta or ""
            line = f"{label}{' ' * (width - cell_len(label))}  {sure:>11}  {plain(about)[:500]}"
            line += f" ({plain(prediction.reason)})" if prediction.reason else ""
            print(set_cell_size(line, columns - 1) + "…" if cell_len(line) > columns else line)
            if prediction.explanation:
                print(_explained(prediction.explanation))
        sys.stdout.flush()

    return write


def as_text_cell(value: Any) -> str:
    """A value that a spreadsheet will show, not run.

    >>> [as_text_cell(value) for value in ("=1+1", "@ann hi", "-3.5", None)]
    ["'=1+1", "'@ann hi", '-3.5', '']
    """
    if not isinstance(value, str):
        value = "" if value is None else encode_json(value).decode()
    return f"'{value}" if FORMULA.match(value) and not _NUMBER.fullmatch(value) else str(value)


@contextmanager
def _spreadsheet(file: IO[bytes], *, with_probabilities: bool) -> Iterator[Writer]:
    """Rows wait in a temporary file, because the last of them can still bring a new column."""
    labels: dict[str, None] = {}
    has_thresholds = False
    columns: dict[tuple[str, int], int] = {}
    places_of: dict[tuple[str, ...], list[int]] = {}

    def places(names: tuple[str, ...]) -> list[int]:
        if names not in places_of:
            seen = Counter[str]()  # names can repeat, or be empty
            numbered = [(name, seen.update([name]) or seen[name]) for name in names]
            places_of[names] = [columns.setdefault(column, len(columns)) for column in numbered]
        return places_of[names]

    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as waiting:

        def write(rows: Sequence[Row], predictions: Sequence[Prediction]) -> None:
            nonlocal has_thresholds
            batch = []
            for row, prediction in zip(rows, predictions, strict=True):
                names, values = row.record or ((), ())
                own, label = places(tuple(names)), _labels(prediction)
                confidence = "" if prediction.confidence is None else f"{prediction.confidence:.4f}"
                chances = prediction.probabilities if with_probabilities else {}
                labels.update(dict.fromkeys(chances))
                batch.append((own, values, label, confidence, chances, prediction.sure))
                has_thresholds |= prediction.sure is not None
            waiting.write(json.dumps(batch, default=str) + "\n")

        yield write
        waiting.seek(0)
        # The byte-order mark tells Excel that it is UTF-8.
        text = io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="")
        sheet = csv.writer(text)
        sheet.writerow(
            [
                *(as_text_cell(name) for name, _ in columns),
                *PREDICTION_COLUMNS,
                *["sure"] * has_thresholds,
                *(f"probability_{label}" for label in labels),
            ]
        )
        for line in waiting:
            for own, values, label, confidence, chances, sure in json.loads(line):
                cells = [""] * len(columns)
                for place, value in zip(own, values, strict=False):
                    cells[place] = as_text_cell(value)
                cells += as_text_cell(label), confidence
                if has_thresholds:
                    cells.append(as_text_cell(", ".join(sure) if isinstance(sure, list) else sure))
                cells += (f"{chances[name]:.4f}" if name in chances else "" for name in labels)
                sheet.writerow(cells)
        text.detach()


@contextmanager
def writer_for(
    path: Path | None, *, as_json: bool, with_probabilities: bool = False
) -> Iterator[Writer]:
    if path is None:
        yield table() if sys.stdout.isatty() and not as_json else json_lines(sys.stdout.buffer)
        return
    with replacing(path) as file:
        if path.suffix.lower() == ".csv":
            with _spreadsheet(file, with_probabilities=with_probabilities) as write:
                yield write
        else:
            yield json_lines(file)
