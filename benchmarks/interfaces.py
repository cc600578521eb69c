"""Speed through each interface, and how long one text waits.

python -m benchmarks.interfaces [bulk] [singles] [latency]
"""

import asyncio
import csv
import json
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np

import nbstream
from benchmarks.datasets import labelled_tweets, load, other_tweets, tweets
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
from benchmarks.timing import (
    CORES,
    Texts,
    in_background,
    in_turns,
    new_workers,
    per_second,
    percentiles,
    spread,
    trained,
)

SINGLES = 10_000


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


def _bodies(texts: Texts, size: int) -> list[bytes]:
    parts = (texts[first : first + size] for first in range(0, len(texts), size))
    return [json.dumps({"items": [{"text": text} for text in part]}).encode() for part in parts]


def _command(server: Server, model: str, path: Path, texts: Texts) -> Callable[[], Any]:
    """Write the texts to a file, and give the work of classifying it into another."""
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([["text"], *([text] for text in texts)])
        else:
            file.writelines(json.dumps({"text": text}) + "\n" for text in texts)
    where = ["--redis", server.url, "--model", model]
    command = [*NBSTREAM, "classify", path, "-o", path.with_name("out.jsonl"), *where]
    return partial(subprocess.run, command, check=True, stderr=subprocess.DEVNULL)


def bulk(server: Server) -> None:
    texts = tweets()[0]
    entries = [json.dumps({"text": text}) for text in texts]
    with (
        trained(server, load("tweeteval_sentiment", "train")) as client,
        tempfile.TemporaryDirectory() as folder,
        serving(server.url) as address,
    ):

        def timed(work: Callable[[], Any]) -> float:
            with new_workers(server, client):
                return seconds(work)

        def through_inbox() -> None:
            goal = client.stats().rows_classified + len(entries)
            for first in range(0, len(entries), 1000):
                server.redis.rpush(f"nbstream:inbox:{client.model}", *entries[first : first + 1000])
            wait_until(lambda: client.stats().rows_classified >= goal)

        command = partial(_command, server, client.model)
        route = f"/v1/models/{client.model}/classify"
        ways = {
            "Python": lambda: client.classify(texts).labels,
            "start-up": command(Path(folder, "one.csv"), texts[:1]),
            "Command line, CSV": command(Path(folder, "all.csv"), texts),
            "Command line, JSON Lines": command(Path(folder, "all.jsonl"), texts),
            "HTTP, 5,000 texts a request": partial(
                _post_batches, address, route, _bodies(texts, 5000)
            ),
            "The Redis inbox": through_inbox,
        }
        took = in_turns({way: partial(timed, work) for way, work in ways.items()})
    start_up = np.median(took.pop("start-up"))
    python = took.pop("Python")
    report("The command line's start-up", f"{start_up:.2f} s")
    for way, whole in took.items():
        own = whole - start_up * way.startswith("Command line")
        report(
            way, f"{per_second(len(texts) / own)}, {spread(python / own, '.0%')} of Python's rate"
        )


def singles(server: Server) -> None:
    texts, labels = (column[:SINGLES] for column in labelled_tweets())
    with (
        trained(server, load("tweeteval_sentiment", "train")) as client,
        serving(server.url) as address,
    ):

        def classify_over_http() -> float:
            route = f"/v1/models/{client.model}/classify"
            bodies = _bodies(texts, 1)
            with new_workers(server, client):
                return SINGLES / seconds(lambda: asyncio.run(_post_singly(address, route, bodies)))

        def learn_in_threads() -> float:
            with (
                new_workers(server, client),
                scratch_model(server.url) as learner,
                ThreadPoolExecutor(32) as pool,
            ):
                return SINGLES / seconds(lambda: list(pool.map(learner.learn, texts, labels)))

        found = in_turns(
            {
                "Classify over HTTP, 64 connections": classify_over_http,
                "`learn` from 32 threads": learn_in_threads,
            }
        )
    for way, rates in found.items():
        report(f"{way}, one text a call", f"{spread(rates, ',.0f')} a second")


def latency(server: Server) -> None:
    fresh = iter(load("davidson", "train")[0])
    with (
        trained(server, load("tweeteval_sentiment", "train")) as client,
        Workers(server.url, CORES),
    ):
        client.classify(other_tweets())
        report(
            "One text, idle",
            percentiles([seconds(lambda: client.classify([next(fresh)])) for _ in range(2000)]),
        )
        loading = in_background(server.url, client.model, lambda own: own.learn(*labelled_tweets()))
        wait_until(lambda: client.stats().queued)
        times = []
        while loading.is_alive():
            times.append(seconds(lambda: client.classify([next(fresh)])))
            time.sleep(0.01)
        report("One text, during a bulk `learn`", percentiles(times))

    with tempfile.TemporaryDirectory() as folder:
        with nbstream.connect(data_dir=folder) as client:
            client.learn(*(column[:10_000] for column in labelled_tweets()))
        for arguments in (["--help"], ["classify", "-t", "hello", "--data-dir", folder]):
            run = partial(
                subprocess.run, [*NBSTREAM, *arguments], check=True, stdout=subprocess.DEVNULL
            )
            name = f"`nbstream {' '.join(arguments[:2])}`"
            report(name, f"{spread(in_turns({name: partial(seconds, run)})[name])} s")


if __name__ == "__main__":
    run_parts(bulk, singles, latency)
