"""The public data sets, which are kept outside the repository."""

import gzip
import json
import os
from pathlib import Path

DATA = Path(os.environ.get("NBSTREAM_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

Labelled = tuple[list[str], list[str]]


def set_names() -> list[str]:
    names = sorted(path.name.split(".")[0] for path in DATA.glob("bench/*.train.jsonl.gz"))
    if not names:
        raise SystemExit(
            f"No data sets in {DATA}; set NBSTREAM_TEST_DATA (see docs/benchmarks.md)."
        )
    return names


def _read(path: Path) -> Labelled:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [row["text"] for row in rows], [row["label"] for row in rows]


def load(name: str, split: str) -> Labelled:
    return _read(DATA / "bench" / f"{name}.{split}.jsonl.gz")


def stream_names() -> list[str]:
    return sorted(path.name.split(".")[0] for path in DATA.glob("streams/*.jsonl.gz"))


def stream(name: str) -> Labelled:
    """Texts in their order of arrival."""
    return _read(DATA / "streams" / f"{name}.jsonl.gz")


def tweets() -> Labelled:
    return _read(DATA / "tweets.jsonl.gz")
