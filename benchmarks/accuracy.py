"""Accuracy on the public sets, with nbstream going through real queues, beside the peers.

python -m benchmarks.accuracy [table] [stress] [small]
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from benchmarks import peers
from benchmarks.datasets import Labelled, load, set_names
from benchmarks.harness import Server, Workers, run_parts, scratch_model

#: Accuracy, macro-F1 and calibration error, in points.
Figures = tuple[float, float, float]
SUMMARIES = ("accuracy", "macro-F1", "calibration error")
PEERS = {
    "NB": peers.naive_bayes,
    "VW": peers.vowpal_wabbit,
    "fastText": peers.fast_text,
    "SVM": peers.svm,
    "SVM+": peers.svm_with_characters,
}


def calibration_error(confidence: Any, right: Any) -> float:
    """Of the top label, in ten bins of equal width."""
    bins = np.minimum((confidence * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(bins))


def figures(actual: Sequence[str], predicted: Sequence[str | None], confidence: Any) -> Figures:
    """A text that got no label counts as wrong."""
    guesses = np.array([guess or "" for guess in predicted])
    right = guesses == np.array(actual)
    macro_f1 = f1_score(actual, guesses, labels=sorted(set(actual)), average="macro")
    error = np.nan if confidence is None else calibration_error(confidence, right)
    return 100 * right.mean(), 100 * macro_f1, 100 * error


def own(
    url: str, name: str, teach: Callable[[Any, list[str], list[str]], Any], size: int | None = None
) -> Figures:
    (texts, labels) = load(name, "train")
    (test, actual) = load(name, "test")
    with scratch_model(url) as client:
        teach(client, texts[:size], labels[:size])
        out = client.classify(test)
    return figures(actual, out.labels, out.matrix.max(axis=1, initial=0))


@cache
def for_peers(name: str, split: str) -> Labelled:
    texts, labels = load(name, split)
    return peers.segmented(texts), labels


def other(peer: peers.Peer, name: str, size: int | None = None) -> Figures:
    (texts, labels) = for_peers(name, "train")
    (test, actual) = for_peers(name, "test")
    return figures(actual, *peer(texts[:size], labels[:size])(test))


def at_once(client: Any, texts: list[str], labels: list[str]) -> None:
    client.learn(texts, labels)


def sorted_by_label(client: Any, texts: list[str], labels: list[str]) -> None:
    """As a stream, which is not interleaved."""
    order = sorted(range(len(texts)), key=labels.__getitem__)
    client.learn((texts[i] for i in order), (labels[i] for i in order))


def one_call_per_label(client: Any, texts: list[str], labels: list[str]) -> None:
    for label in np.random.default_rng(len(texts)).permutation(sorted(set(labels))).tolist():
        own = [text for text, other in zip(texts, labels, strict=True) if other == label]
        client.learn(own, [label] * len(own))


def ten_at_a_time(client: Any, texts: list[str], labels: list[str]) -> None:
    for first in range(0, len(texts), 10):
        client.learn(texts[first : first + 10], labels[first : first + 10])


def twice(client: Any, texts: list[str], labels: list[str]) -> None:
    client.learn(texts * 2, labels * 2, range(2 * len(texts)))


def line(*cells: Any) -> None:
    shown = (
        f"{cell:.1f}".replace("nan", "") if isinstance(cell, float) else str(cell) for cell in cells
    )
    print(f"| {' | '.join(shown)} |", flush=True)


def header(*names: str) -> None:
    print()
    line(*names)
    line(*["---"] * len(names))


def table(server: Server) -> None:
    url = server.url
    header("Set", "nbstream", *PEERS)
    rows = []
    with Workers(url, 1):
        for name in set_names():
            rows.append([own(url, name, at_once), *(other(peer, name) for peer in PEERS.values())])
            line(name, *(accuracy for accuracy, _, _ in rows[-1]))
    for summary, means in zip(SUMMARIES, np.mean(rows, axis=0).T, strict=True):
        line(f"**Mean {summary}**", *means)


def stress(server: Server) -> None:
    url = server.url
    header("How the texts arrive", *SUMMARIES)
    for title, workers, teach in (
        ("at once", 1, at_once),
        ("sorted by label", 1, sorted_by_label),
        ("one call per label, in a random order", 1, one_call_per_label),
        ("at once, four workers", 4, at_once),
        ("10 at a time", 1, ten_at_a_time),
        ("each twice, under different ids", 1, twice),
    ):
        with Workers(url, workers):
            means = np.mean([own(url, name, teach) for name in set_names()], axis=0)
        line(title, *(f"{mean:.2f}" for mean in means))


def small(server: Server) -> None:
    url = server.url
    header("Training texts", "nbstream", "NB", "nbstream's calibration error", "NB's")
    with Workers(url, 1):
        for size in (20, 100, 1000):
            ours = np.mean([own(url, name, at_once, size) for name in set_names()], axis=0)
            theirs = np.mean([other(peers.naive_bayes, name, size) for name in set_names()], axis=0)
            line(size, ours[0], theirs[0], ours[2], theirs[2])


if __name__ == "__main__":
    run_parts(table, stress, small)
