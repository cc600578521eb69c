"""Accuracy on streams that change, with nbstream going through real queues, beside the peers.

python -m benchmarks.streams [table] [pacing] [new_brand] [feedback]
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import nbstream
from benchmarks import peers
from benchmarks.accuracy import figures, header, line
from benchmarks.datasets import Labelled, load, stream, stream_names
from benchmarks.harness import Server, Workers, run_parts, scratch_model
from benchmarks.online_peers import PEERS, Learner, Texts

STEP = 100
STRETCH = 1000


class Own:
    """nbstream as a `Learner`. If labels are `late`, they follow their texts by id."""

    def __init__(self, client: nbstream.Client, *, late: bool = False, pause: float = 0) -> None:
        self._client, self._late, self._pause = client, late, pause
        self._ids: Sequence[int] = range(0)

    def classify(self, texts: Texts) -> Sequence[str | None]:
        time.sleep(self._pause)
        first = self._ids[-1] + 1 if self._ids else 0
        self._ids = range(first, first + len(texts) * self._late)
        return self._client.classify(texts, self._ids or None).labels

    def learn(self, texts: Texts, labels: Texts) -> None:
        if self._ids:
            self._client.learn([None] * len(texts), labels, self._ids)
        else:
            self._client.learn(texts, labels)


def hits(learner: Learner, rows: Labelled, step: int = STEP) -> Any:
    """Classify the next texts, then learn them. Give which were right, after the first hundred."""
    (texts, labels), right = rows, []
    learner.learn(texts[:STEP], labels[:STEP])
    for first in range(STEP, len(texts), step):
        part = slice(first, first + step)
        right += [a == b for a, b in zip(learner.classify(texts[part]), labels[part], strict=True)]
        learner.learn(texts[part], labels[part])
    return 100.0 * np.array(right)


def own_hits(url: str, name: str, step: int = STEP, **options: Any) -> Any:
    with scratch_model(url) as client:
        return hits(Own(client, **options), stream(name), step)


def table(server: Server) -> None:
    header("Stream", "nbstream", *PEERS, "Worst 1,000 texts against VW")
    rows = []
    with Workers(server.url, 1):
        for name in stream_names():
            texts, labels = stream(name)
            texts, ours = peers.segmented(texts), own_hits(server.url, name)
            theirs = {
                peer: hits(make(texts, sorted(set(labels))), (texts, labels))
                for peer, make in PEERS.items()
            }
            lead = np.convolve(ours - theirs["VW"], np.ones(STRETCH) / STRETCH, "valid")
            rows.append([ours.mean(), *(own.mean() for own in theirs.values())])
            line(name, *rows[-1], f"{lead.min():+.1f}")
    line("**Mean**", *np.mean(rows, axis=0), "")


def pacing(server: Server) -> None:
    header("How nbstream is called", *stream_names(), "Mean")
    with Workers(server.url, 1):
        for title, options in (
            ("50 ms between calls", {"pause": 0.05}),
            ("10 texts at a time", {"step": 10}),
            ("Every label late, by id", {"late": True}),
        ):
            found = [own_hits(server.url, name, **options).mean() for name in stream_names()]
            line(title, *found, float(np.mean(found)))


def after_a_new_brand(url: str) -> tuple[float, float]:
    """Accuracy and calibration error on sxsw, once 1,000 of its tweets have followed airline's."""

    def sentiments(split: str) -> Labelled:
        names = {"Positive emotion": "positive", "Negative emotion": "negative"}
        rows = [row for row in zip(*load("sxsw", split), strict=True) if row[1] != "I can't tell"]
        return [text for text, _ in rows], [names.get(label, "neutral") for _, label in rows]

    test, actual = sentiments("test")
    with scratch_model(url) as client:
        client.learn(*load("airline", "train"))
        client.learn(*(column[:1000] for column in sentiments("train")))
        out = client.classify(test)
    accuracy, _, error = figures(actual, out.labels, out.matrix.max(axis=1))
    return accuracy, error


def new_brand(server: Server) -> None:
    header("Case", "Accuracy", "Calibration error")
    with Workers(server.url, 1):
        line("airline, then 1,000 of sxsw", *after_a_new_brand(server.url))


#: Given whether a post was flagged and whether it is bad, say whether moderators send its label back.
HABITS: dict[str, Callable[[bool, bool], bool]] = {
    "everything": lambda *_: True,
    "flagged posts": lambda flagged, _: flagged,
    "removals of flagged posts": lambda flagged, bad: flagged and bad,
    "all removals": lambda _, bad: bad,
    "corrections": lambda flagged, bad: flagged != bad,
}


def moderation_set(
    name: str, bad_label: str, share: float | None = None, seed: int = 0
) -> Labelled:
    """A set's posts as "bad" and "ok", shuffled, with the bad ones thinned to `share` if it is given."""
    texts, labels = (a + b for a, b in zip(load(name, "train"), load(name, "test"), strict=True))
    is_bad = np.array(labels) == bad_label
    rng = np.random.default_rng(seed)
    bad = rng.permutation(np.flatnonzero(is_bad))
    ok = np.flatnonzero(~is_bad)
    kept = rng.permutation([*ok, *bad[: share and int(len(ok) * share / (1 - share))]])
    return [texts[i] for i in kept], ["bad" if is_bad[i] else "ok" for i in kept]


def _fed_back(url: str, rows: Labelled, habit: str) -> Any:
    """Unseen posts' chances of being bad, before and after the feedback, and whether they are.

    A quarter of the posts are learned, half are classified and fed back, and a quarter are unseen.
    """
    (texts, labels), quarter = rows, len(rows[0]) // 4
    with scratch_model(url) as client:
        client.learn(texts[:quarter], labels[:quarter])
        before = client.classify(texts[-quarter:]).matrix[:, 0]
        for first in range(quarter, 3 * quarter - STEP, STEP):
            ids = range(first, first + STEP)
            flagged = np.array(client.classify(texts[first : first + STEP], ids).labels) == "bad"
            sent = [i for i in ids if HABITS[habit](flagged[i - first], labels[i] == "bad")]
            client.learn([None] * len(sent), [labels[i] for i in sent], sent)
        after = client.classify(texts[-quarter:]).matrix[:, 0]
    return before, after, np.array(labels[-quarter:]) == "bad"


def under_feedback(url: str, shuffles: Sequence[Labelled], habit: str) -> list[tuple[float, float]]:
    """The share flagged and the precision at 0.9, before and after, pooled over the shuffles."""
    *chances, is_bad = np.hstack([_fed_back(url, rows, habit) for rows in shuffles])
    return [(100 * np.mean(own > 0.5), 100 * is_bad[own >= 0.9].mean()) for own in chances]


def feedback(server: Server) -> None:
    header("Set", "Fed back", "Share flagged", "Precision at 0.9")
    with Workers(server.url, 1):
        for name, bad, share, times in (
            ("tweeteval_offensive", "offensive", None, 4),
            ("cold", "offensive", None, 1),
            ("cold", "offensive", 0.04, 8),
        ):
            shuffles = [moderation_set(name, bad, share, seed) for seed in range(times)]
            title = f"{name}, {share:.0%} bad" if share else name
            for habit in HABITS:
                changes = zip(*under_feedback(server.url, shuffles, habit), strict=True)
                line(title, habit, *(f"{before:.1f} to {after:.1f}" for before, after in changes))


if __name__ == "__main__":
    run_parts(table, pacing, new_brand, feedback)
