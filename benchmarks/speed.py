"""Speed through a real Redis and real workers, beside the peers on the same raw texts.

    python -m benchmarks.speed [classify] [chinese] [labels] [learn] [interfaces] [latency]

Each figure is the median of three runs or more. Every run has new workers, warmed on other texts.
"""

import asyncio
import csv
import json
import multiprocessing
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from sklearn.naive_bayes import MultinomialNB

import nbstream
from benchmarks import peers
from benchmarks.datasets import load, tweets
from benchmarks.harness import (
    NBSTREAM,
    Server,
    Workers,
    report,
    run_parts,
    scratch_model,
    seconds,
    serving,
    wait_until,
)

RUNS = 3
CORES = 2
Texts = Sequence[str]


@cache
def labelled_tweets() -> tuple[list[str], list[str]]:
    """The emoji tweets, with their 20 labels folded into 3."""
    texts, labels = tweets()
    names = sorted(set(labels))
    return texts, ["abc"[names.index(label) % 3] for label in labels]


@cache
def other_tweets() -> list[str]:
    return [text for name in ("airline", "tweeteval_offensive") for text in load(name, "train")[0]]


@contextmanager
def trained(server: Server, name: str = "tweeteval_sentiment") -> Iterator[nbstream.Client]:
    with scratch_model(server.url) as client:
        with Workers(server.url, 1):
            client.learn(*load(name, "train"))
        yield client


def runs(
    server: Server, client: nbstream.Client, warm: Texts, count: int = CORES, times: int = RUNS
) -> Iterator[Workers]:
    for _ in range(times):
        with Workers(server.url, count) as workers:
            client.classify(warm)
            time.sleep(0.5)
            yield workers


def own_rate(
    server: Server, client: nbstream.Client, texts: Texts, warm: Texts, times: int = RUNS
) -> float:
    return median(
        len(texts) / seconds(lambda: client.classify(texts).labels)
        for _ in runs(server, client, warm, times=times)
    )


def peer_run(classify: Callable[[Texts], Any], texts: Texts, warm: Texts) -> float:
    """Texts a second of one process per core, each with its share of the texts already in memory."""
    context = multiprocessing.get_context("fork")
    gate = context.Barrier(CORES + 1, timeout=300)

    def share(number: int) -> None:
        part = texts[number::CORES]
        classify(warm[:2000])
        gate.wait()
        classify(part)
        gate.wait()

    processes = [context.Process(target=share, args=[number]) for number in range(CORES)]
    for process in processes:
        process.start()
    gate.wait()
    rate = len(texts) / seconds(gate.wait)
    for process in processes:
        process.join()
    return rate


def against_peers(server: Server, name: str, title: str) -> float:
    """All take turns in each run, so that a slow spell of the machine cannot decide a median."""
    texts, training = tweets()[0], load(name, "train")
    contenders = {
        peer: partial(peer_run, make(*training), texts[:count], other_tweets()[: count and 100])
        for peer, make, count in (
            ("scikit-learn", peers.hashed_naive_bayes, None),
            ("Vowpal Wabbit", partial(peers.vowpal_wabbit, options="-b 18"), None),
            ("fastText", partial(peers.fast_text, dim=10, wordNgrams=1, epoch=5), None),
            ("River", peers.river, 2000),
        )
    }
    with trained(server, name) as client:
        contenders["nbstream"] = partial(own_rate, server, client, texts, other_tweets(), times=1)
        found = [[run() for run in contenders.values()] for _ in range(RUNS)]
    *theirs, ours = np.median(found, axis=0)
    for peer, rate in zip(contenders, theirs, strict=False):
        report(f"{title}: {peer}", f"{rate:,.0f}/s")
    report(f"{title}: **nbstream**", f"{ours:,.0f}/s, **{ours / max(theirs):.2f}x** the fastest")
    return ours


def classify(server: Server) -> None:
    alone, texts = against_peers(server, "tweeteval_sentiment", "Classify tweets"), tweets()[0]
    in_process = peers.hashed_naive_bayes(*load("tweeteval_sentiment", "train"))
    report(
        "scikit-learn, one process",
        f"{median(len(texts) / seconds(lambda: in_process(texts)) for _ in range(RUNS)):,.0f}/s",
    )
    with trained(server) as client:
        rates, costs = [], []
        for workers in runs(server, client, other_tweets(), 1):
            before = server.cpu_seconds(), workers.cpu_seconds()
            rates.append(len(texts) / seconds(lambda: client.classify(texts).labels))
            costs.append(np.subtract((server.cpu_seconds(), workers.cpu_seconds()), before))
        redis_cost, worker_cost = np.median(costs, axis=0) / len(texts) * 1e6
        report("nbstream, one worker", f"{median(rates):,.0f}/s")
        report(
            "CPU per text",
            f"Redis {redis_cost:.2f} µs, worker {worker_cost:.2f} µs: {redis_cost / worker_cost:.2f}",
        )
        ids = list(map(str, range(len(texts))))
        remembering = median(
            len(texts) / seconds(lambda: client.classify(texts, ids).labels)
            for _ in runs(server, client, other_tweets())
        )
        report("nbstream, remembering each text by id", f"{remembering:,.0f}/s")

    rates = []
    with trained(server) as client:
        labelled = zip(*load("davidson", "train"), strict=True)
        names = list(client.stats().labels)
        rows = ({"text": text, "label": names[len(label) % 3]} for text, label in labelled)
        for _ in runs(server, client, other_tweets()):
            with pushing(client, rows):
                rates.append(len(texts) / seconds(lambda: client.classify(texts).labels))
    report(
        "While 1,000 labels a second are learned",
        f"{median(rates):,.0f}/s, {median(rates) / alone:.0%} of the rate without",
    )


@contextmanager
def pushing(client: nbstream.Client, rows: Iterator[dict[str, str]]) -> Iterator[None]:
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


def chinese(server: Server) -> None:
    for name in ("thucnews_headlines", "thucnews_articles"):
        # The larger split is the one to time, so the model learns the smaller.
        (texts, _), (known, labels) = load(name, "train"), load(name, "test")
        peer = peers.hashed_naive_bayes(peers.segmented(known), labels)
        theirs = median(
            peer_run(lambda part: peer(peers.segmented(part)), texts, known[:50])
            for _ in range(RUNS)
        )
        with scratch_model(server.url) as client:
            with Workers(server.url, 1):
                client.learn(known, labels)
            ours = own_rate(server, client, texts, load("cold", "train")[0])
        report(
            f"Classify {name}",
            f"{ours:,.0f}/s, **{ours / theirs:.1f}x** jieba + scikit-learn ({theirs:,.0f}/s)",
        )


def labels(server: Server) -> None:
    against_peers(server, "banking77", "77 labels")


def learn(server: Server) -> None:
    texts, targets = labelled_tweets()

    def partial_fit(longest: int) -> None:
        vectoriser, model = peers.hashing(longest), MultinomialNB()
        for first in range(0, len(texts), 10_000):
            part = slice(first, first + 10_000)
            model.partial_fit(vectoriser.transform(texts[part]), targets[part], classes=list("abc"))

    for algorithm, longest in (("multinomial", 1), ("auto", 2)):
        theirs = median(len(texts) / seconds(partial(partial_fit, longest)) for _ in range(RUNS))
        for count in (1, CORES):
            found = []
            for _ in range(RUNS):
                with (
                    Workers(server.url, count) as workers,
                    scratch_model(server.url, algorithm=algorithm) as client,
                ):
                    with scratch_model(server.url, algorithm=algorithm) as other:
                        other.learn(other_tweets(), targets[: len(other_tweets())])
                    time.sleep(0.5)
                    before = server.cpu_seconds(), workers.cpu_seconds()
                    took = seconds(lambda: client.learn(texts, targets))
                    found.append(
                        [took, *np.subtract((server.cpu_seconds(), workers.cpu_seconds()), before)]
                    )
            took, in_redis, in_workers = np.median(found, axis=0) / len(texts)
            report(
                f"Learn tweets, `{algorithm}`, {count} of {CORES} workers",
                f"{1 / took:,.0f}/s, **{1 / took / theirs:.2f}x** `partial_fit` ({theirs:,.0f}/s); "
                f"Redis {in_redis / took:.0%} busy; "
                f"per text Redis {in_redis * 1e6:.1f} µs, workers {in_workers * 1e6:.1f} µs",
            )


def _post_batches(address: str, path: str, bodies: list[bytes]) -> None:
    def post(own: list[bytes]) -> None:
        connection = HTTPConnection(address.removeprefix("http://"))
        for body in own:
            connection.request("POST", path, body)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            response.read()

    threads = [threading.Thread(target=post, args=[bodies[number::4]]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


async def _post_singly(address: str, path: str, bodies: list[bytes], connections: int = 64) -> None:
    async def post(own: list[bytes]) -> None:
        reader, writer = await asyncio.open_connection(*address.removeprefix("http://").split(":"))
        for body in own:
            writer.write(
                f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode()
                + body
            )
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
        writer.close()

    await asyncio.gather(*(post(bodies[number::connections]) for number in range(connections)))


def interfaces(server: Server) -> None:
    texts = tweets()[0]

    def bodies(size: int, count: int) -> list[bytes]:
        parts = (texts[first : first + size] for first in range(0, count, size))
        return [json.dumps({"items": [{"text": text} for text in part]}).encode() for part in parts]

    with (
        trained(server) as client,
        tempfile.TemporaryDirectory() as folder,
        serving(server.url) as address,
    ):

        def timed(work: Callable[[], Any], times: int = RUNS) -> float:
            return median(seconds(work) for _ in runs(server, client, other_tweets(), times=times))

        def from_file(name: str, rows: Texts) -> Callable[[], Any]:
            with Path(folder, name).open("w", encoding="utf-8", newline="") as file:
                if name.endswith("csv"):
                    csv.writer(file).writerows([["text"], *([text] for text in rows)])
                else:
                    file.writelines(json.dumps({"text": text}) + "\n" for text in rows)
            where = ["--redis", server.url, "--model", client.model]
            command = [*NBSTREAM, "classify", file.name, "-o", f"{folder}/out.jsonl", *where]
            return partial(subprocess.run, command, check=True, stderr=subprocess.DEVNULL)

        def through_inbox() -> None:
            goal = client.stats().rows_classified + len(entries)
            for first in range(0, len(entries), 1000):
                server.redis.rpush(f"nbstream:inbox:{client.model}", *entries[first : first + 1000])
            wait_until(lambda: client.stats().rows_classified >= goal)

        path = f"/v1/models/{client.model}/classify"
        ways = {
            "Python API": lambda: client.classify(texts).labels,
            "start-up": from_file("one.csv", texts[:1]),
            "Command line, CSV": from_file("all.csv", texts),
            "Command line, JSON Lines": from_file("all.jsonl", texts),
            "HTTP, 5,000 texts a request": partial(
                _post_batches, address, path, bodies(5000, len(texts))
            ),
        }
        # Start-up is longer than the work, so the difference needs more runs to hold still.
        found = [[timed(work, 1) for work in ways.values()] for _ in range(3 * RUNS)]
        took = dict(zip(ways, np.median(found, axis=0), strict=True))
        start_up = took.pop("start-up")
        for way, whole in took.items():
            own = whole - start_up * way.startswith("Command line")
            report(
                way, f"{len(texts) / own:,.0f}/s, {took['Python API'] / own:.0%} of the Python API"
            )
        single = bodies(1, 10_000)
        report(
            "HTTP, one text a request, 64 connections",
            f"{len(single) / timed(lambda: asyncio.run(_post_singly(address, path, single))):,.0f}/s",
        )
        entries = [json.dumps({"text": text}) for text in texts]
        report("Redis inbox", f"{len(texts) / timed(through_inbox):,.0f}/s")


def _learn_in_bulk(url: str, model: str) -> None:
    with nbstream.connect(url, model) as client:
        client.learn(*labelled_tweets())


def latency(server: Server) -> None:
    def summary(times: list[float]) -> str:
        return "p50 {:.1f} ms, p99 {:.1f} ms".format(*np.percentile(times, (50, 99)) * 1000)

    fresh = iter(load("davidson", "train")[0])
    with trained(server) as client, Workers(server.url, CORES):
        client.classify(other_tweets())
        report(
            "One text, idle",
            summary([seconds(lambda: client.classify([next(fresh)])) for _ in range(2000)]),
        )
        bulk = multiprocessing.get_context("fork").Process(
            target=_learn_in_bulk, args=(server.url, client.model)
        )
        bulk.start()
        wait_until(lambda: client.stats().queued)
        times = []
        while bulk.is_alive():
            times.append(seconds(lambda: client.classify([next(fresh)])))
            time.sleep(0.01)
        report("One text, during a bulk `learn`", summary(times))

    with tempfile.TemporaryDirectory() as folder:
        with nbstream.connect(data_dir=folder) as client:
            client.learn(*(column[:10_000] for column in labelled_tweets()))
        for arguments in (["--help"], ["classify", "-t", "hello", "--data-dir", folder]):
            run = partial(
                subprocess.run, [*NBSTREAM, *arguments], check=True, stdout=subprocess.DEVNULL
            )
            report(
                f"`nbstream {' '.join(arguments[:2])}`",
                f"{median(seconds(run) for _ in range(RUNS)):.2f} s",
            )


if __name__ == "__main__":
    run_parts(classify, chinese, labels, learn, interfaces, latency)
