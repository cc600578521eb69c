"""Speed through a real Redis and real workers, beside the peers on the same raw texts.

python -m benchmarks.speed [classify] [meanwhile] [labels] [several] [chinese] [learn]
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from sklearn.naive_bayes import MultinomialNB

import nbstream
from benchmarks import peers
from benchmarks.datasets import Labelled, labelled_tweets, load, multi_label, other_tweets, tweets
from benchmarks.harness import Server, Workers, report, run_parts, scratch_model, seconds
from benchmarks.timing import (
    CORES,
    Figures,
    cpu_per_text,
    in_turns,
    new_workers,
    own_rate,
    peer_rate,
    per_second,
    spread,
    trained,
    with_cpu,
)

#: A way to classify the tweets makes its input, and gives the work that is timed.
Way = Callable[[nbstream.Client], Callable[[], Any]]

_numbers = count(1_850_000_000_000_000_000, 4_194_301)


def _new_ids() -> list[str]:
    """One for each tweet, of 19 digits as tweets' ids are."""
    return [str(next(_numbers)) for _ in tweets()[0]]


def _without_ids(client: nbstream.Client) -> Callable[[], Any]:
    return lambda: client.classify(tweets()[0]).labels


def _with_ids(client: nbstream.Client) -> Callable[[], Any]:
    ids = _new_ids()
    return lambda: client.classify(tweets()[0], ids).labels


def _pushed(client: nbstream.Client) -> Callable[[], Any]:
    rows = [{"id": own, "text": text} for own, text in zip(_new_ids(), tweets()[0], strict=True)]
    return lambda: (client.push(rows), deque(client.results(), maxlen=0))


def _peers(training: Labelled) -> dict[str, Callable[[], float]]:
    texts, warm = tweets()[0], other_tweets()[:2000]
    fast_text = peers.fast_text(*training, dim=10, wordNgrams=1, epoch=5)
    return {
        "scikit-learn": partial(peer_rate, peers.hashed_naive_bayes(*training), texts, warm),
        "Vowpal Wabbit": partial(peer_rate, peers.vowpal_wabbit(*training, "-b 18"), texts, warm),
        "fastText": partial(peer_rate, fast_text, texts, warm),
        "River": partial(peer_rate, peers.river(*training), texts[:2000], warm[:100]),
    }


def _race(
    server: Server,
    title: str,
    training: Labelled,
    rivals: Mapping[str, Callable[[], float]],
    ways: Mapping[str, Way],
) -> None:
    """Each of nbstream's runs is set against the fastest peer's in the same turn."""
    rows = len(tweets()[0])
    with trained(server, training) as client:

        def run(way: Way) -> Figures:
            work = way(client)
            with new_workers(server, client) as workers:
                return with_cpu(server, workers, work)

        found = in_turns({**rivals, **{name: partial(run, way) for name, way in ways.items()}})
    for name in rivals:
        report(f"{title}: {name}", per_second(found[name]))
    fastest = max(rivals, key=lambda name: np.median(found[name]))
    for name in ways:
        rates = rows / found[name][:, 0]
        ratio = f"{spread(rates / found[fastest])} times {fastest}"
        report(
            f"{title}: nbstream {name}",
            f"{per_second(rates)}, {ratio}; {cpu_per_text(found[name], rows)}",
        )


def classify(server: Server) -> None:
    training = load("tweeteval_sentiment", "train")
    ways = {"with ids": _with_ids, "without ids": _without_ids, "pushed and read": _pushed}
    _race(server, "3 labels", training, _peers(training), ways)


def labels(server: Server) -> None:
    training = load("banking77", "train")
    ways = {"with ids": _with_ids, "without ids": _without_ids}
    _race(server, "77 labels", training, _peers(training), ways)


def several(server: Server) -> None:
    training = multi_label("goemotions", "train")
    peer = peers.fast_text_one_against_all(*training)
    rivals = {"fastText": partial(peer_rate, peer, tweets()[0], other_tweets()[:2000])}
    ways = {"with ids": _with_ids, "without ids": _without_ids}
    _race(server, "28 labels a text", training, rivals, ways)


@contextmanager
def _pushing(client: nbstream.Client, rows: Iterator[dict[str, str]]) -> Iterator[None]:
    """Push 1,000 rows a second."""
    done = threading.Event()

    def push() -> None:
        started, sent = time.monotonic(), 0
        while not done.wait(0.02):
            due = int(1000 * (time.monotonic() - started))
            sent += client.push([next(rows) for _ in range(due - sent)]).learn

    thread = threading.Thread(target=push)
    thread.start()
    time.sleep(0.2)
    try:
        yield
    finally:
        done.set()
        thread.join()


def meanwhile(server: Server) -> None:
    size = len(tweets()[0])
    with trained(server, load("tweeteval_sentiment", "train")) as client:
        names, work = list(client.stats().labels), _without_ids(client)
        labelled = zip(*load("davidson", "train"), strict=True)
        rows = ({"text": text, "label": names[len(label) % 3]} for text, label in labelled)

        def while_learning() -> float:
            with new_workers(server, client), _pushing(client, rows):
                return size / seconds(work)

        alone = partial(own_rate, server, client, size, work)
        found = in_turns({"alone": alone, "learning": while_learning})
    share = spread(found["learning"] / found["alone"], ".0%")
    report("Classify while 1,000 labels a second are learned", f"{share} of the rate without")


def chinese(server: Server) -> None:
    warm = load("cold", "train")[0]
    for name in ("thucnews_headlines", "thucnews_articles"):
        # The larger split is the one to time, so the model learns the smaller.
        (texts, _) = load(name, "train")
        (known, labels) = load(name, "test")
        peer = peers.hashed_naive_bayes(peers.segmented(known), labels)
        theirs = partial(peer_rate, lambda part: peer(peers.segmented(part)), texts, known[:50])
        with trained(server, (known, labels)) as client:
            ours = partial(
                own_rate,
                server,
                client,
                len(texts),
                lambda: client.classify(texts).labels,
                warm=warm,
            )
            found = in_turns({"theirs": theirs, "ours": ours})
        ratio = spread(found["ours"] / found["theirs"], ".1f")
        report(name, f"{per_second(found['ours'])}, {ratio} times jieba with scikit-learn")


def learn(server: Server) -> None:
    texts, targets = labelled_tweets()

    def partial_fit(longest: int) -> None:
        vectoriser, model = peers.hashing(longest), MultinomialNB()
        for first in range(0, len(texts), 10_000):
            part = slice(first, first + 10_000)
            model.partial_fit(vectoriser.transform(texts[part]), targets[part], classes=list("abc"))

    def run(algorithm: str, size: int) -> Figures:
        with Workers(server.url, size) as workers:
            with scratch_model(server.url, algorithm=algorithm) as other:
                other.learn(other_tweets(), targets[: len(other_tweets())])
            time.sleep(0.5)
            with scratch_model(server.url, algorithm=algorithm) as client:
                return with_cpu(server, workers, lambda: client.learn(texts, targets))

    for algorithm, longest in (("auto", 2), ("multinomial", 1)):
        ours = {f"{size} of {CORES} workers": partial(run, algorithm, size) for size in (1, CORES)}
        found = in_turns({"peer": partial(seconds, partial(partial_fit, longest)), **ours})
        report(f"`partial_fit` beside `{algorithm}`", per_second(len(texts) / found["peer"]))
        for name in ours:
            took = found[name][:, 0]
            report(
                f"Learn, `{algorithm}`, {name}",
                f"{per_second(len(texts) / took)}, {spread(found['peer'] / took)} times; "
                f"{cpu_per_text(found[name], len(texts))}",
            )


if __name__ == "__main__":
    run_parts(classify, meanwhile, labels, several, chinese, learn)
