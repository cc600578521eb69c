"""The public data sets, which are kept outside the repository."""

import gzip
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

DATA = Path(os.environ.get("NBSTREAM_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

Labelled = tuple[list[str], list[Any]]


def set_names() -> list[str]:
    names = sorted(path.name.split(".")[0] for path in DATA.glob("bench/*.train.jsonl.gz"))
    if not names:
        raise SystemExit(
            f"No data sets in {DATA}; set NBSTREAM_TEST_DATA (see docs/benchmarks.md)."
        )
    return names


def _read(path: Path, field: str = "label") -> Labelled:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [row["text"] for row in rows], [row[field] for row in rows]


def load(name: str, split: str) -> Labelled:
    return _read(DATA / "bench" / f"{name}.{split}.jsonl.gz")


def multi_label_names() -> list[str]:
    return sorted(path.name.split(".")[0] for path in DATA.glob("multilabel/*.train.jsonl.gz"))


def multi_label(name: str, split: str) -> Labelled:
    """Texts, and a list of labels for each."""
    return _read(DATA / "multilabel" / f"{name}.{split}.jsonl.gz", "labels")


def stream_names() -> list[str]:
    return sorted(path.name.split(".")[0] for path in DATA.glob("streams/*.jsonl.gz"))


def stream(name: str) -> Labelled:
    """Texts in their order of arrival."""
    return _read(DATA / "streams" / f"{name}.jsonl.gz")


@cache
def tweets() -> Labelled:
    return _read(DATA / "tweets.jsonl.gz")


@cache
def labelled_tweets() -> Labelled:
    """The emoji tweets, with their 20 labels folded into 3."""
    texts, labels = tweets()
    names = sorted(set(labels))
    return texts, ["abc"[names.index(label) % 3] for label in labels]


@cache
def other_tweets() -> list[str]:
    return [text for name in ("airline", "tweeteval_offensive") for text in load(name, "train")[0]]
