"""Time and memory at ten times the usual size, and of the other commands on small and large inputs.

python -m benchmarks.scale [memory] [million] [window] [gigabyte] [commands] [readers]
"""

import csv
import gzip
import json
import random
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import psutil

import nbstream
from benchmarks.datasets import labelled_tweets
from benchmarks.harness import NBSTREAM, Server, Workers, report, run_parts, scratch_model, seconds
from nbstream.readers.inputs import Inputs
from nbstream.readers.options import Options

MB = 2**20


def endless(labels: int = 3) -> Iterator[tuple[str, str]]:
    """Distinct texts: halves of two tweets, and a word never seen before."""
    rng = random.Random(0)
    words = [text.split() for text in labelled_tweets()[0]]
    for number in range(10**9):
        first, second = rng.randrange(len(words)), rng.choice(words)
        half = words[first][: len(words[first]) // 2 + 1]
        yield " ".join([*half, *second[len(second) // 2 :], f"n{number}"]), str(first % labels)


def take(rows: Iterator[tuple[str, str]], count: int) -> tuple[list[str], list[str]]:
    texts, labels = zip(*islice(rows, count), strict=True)
    return list(texts), list(labels)


def worker_mb(workers: Workers) -> float:
    return workers.processes()[0].memory_info().rss / MB


def _grow(server: Server, labels: int, stages: tuple[int, ...]) -> None:
    rows = endless(labels)
    with scratch_model(server.url) as client:
        with Workers(server.url, 1) as workers:
            for stage in range(1, max(stages) + 1):
                part, fresh = take(rows, 100_000), take(rows, 50_000)[0]
                learning = seconds(lambda: client.learn(*part))
                if stage in stages:
                    classifying = seconds(lambda: client.classify(fresh))
                    stats = client.stats()
                    counts = sum(map(server.redis.hlen, server.redis.scan_iter("*:counts:*")))
                    report(
                        f"{stats.texts:,} texts, {labels} labels",
                        f"learn {learning * 10:.0f} µs, classify {classifying * 20:.1f} µs; "
                        f"{counts:,} counts; "
                        f"Redis {stats.memory.used / stats.texts:,.0f} B a text; "
                        f"worker {worker_mb(workers):.0f} MB",
                    )
        started = time.perf_counter()
        with Workers(server.url, 1):
            client.classify(["hello"])
            report("A new worker's first answer", f"{time.perf_counter() - started:.1f} s")


def memory(server: Server) -> None:
    texts, labels = labelled_tweets()
    ids = range(10**18, 10**18 + len(texts))
    with Workers(server.url, 1), scratch_model(server.url) as client:
        for title, work in (
            ("learned", lambda: client.learn(texts, labels)),
            ("remembered", lambda: client.classify(texts, ids)),
        ):
            before = client.stats().memory.used
            work()
            time.sleep(3)  # The change log is dropped meanwhile.
            grown = client.stats().memory.used - before
            report(f"Redis's memory per {title} tweet", f"{grown / len(texts):.0f} B")


def million(server: Server) -> None:
    _grow(server, 3, (1, 5, 10))
    _grow(server, 150, (1, 3))


def window(server: Server) -> None:
    rows = endless()
    with Workers(server.url, 1) as workers, scratch_model(server.url, keep_last=20_000) as client:
        for stage in range(1, 6):
            took = seconds(lambda: client.learn(*take(rows, 100_000)))
            used = client.stats().memory.used / MB
            report(
                f"`--keep-last 20000`, after {stage}00,000 texts",
                f"Redis {used:.0f} MB, worker {worker_mb(workers):.0f} MB; {took * 10:.0f} µs a text",
            )


def _timed_peak(*command: object) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [*NBSTREAM, *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - started, peak / MB


def gigabyte(server: Server) -> None:
    """The file repeats its texts, so that it measures the producer and not a huge model."""
    block = "".join(
        json.dumps({"text": t, "label": x}) + "\n" for t, x in zip(*labelled_tweets(), strict=True)
    )
    with Workers(server.url, 1), tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        for size in (100 * MB, 1000 * MB):
            while file.tell() < size:
                file.write(block)
                file.flush()
            rows = file.tell() // len(block) * block.count("\n")
            for command in ("learn", "classify"):
                took, peak = _timed_peak(command, file.name, "--redis", server.url)
                report(
                    f"`{command}` of {size // MB:,} MB",
                    f"{took / rows * 1e6:.1f} µs a row; producer {peak:.0f} MB",
                )


def _features(client: nbstream.Client, size: int, folder: str) -> dict[str, Callable[[], Any]]:
    """Calls that build on one another, on a model of `size` texts and as many classified ones."""
    rows = endless()
    (texts, labels), (posts, verdicts) = take(rows, size), take(rows, size)
    ids = [f"post{number}" for number in range(size)]
    tags = [{"author": f"user{number // 20}", "forum": f"f{number % 7}"} for number in range(size)]
    return {
        "`learn` with tags": lambda: client.learn(texts, labels, range(size), tags=tags, by="a"),
        "`thresholds`": lambda: client.thresholds({"0": 0.4}),
        "`classify` with tags": lambda: client.classify(posts, ids, tags=tags),
        "`classify --explain`": lambda: client.classify(posts, explain=True),
        "`stats`": client.stats,
        "`review`": client.review,
        "`trends` per tag": lambda: client.trends(per="forum"),
        "one late label": lambda: client.learn([None], verdicts[:1], ids[:1], by="b"),
        "`forget` one author": lambda: client.forget(tag={"author": "user3"}),
        "all late labels": lambda: client.learn(
            [None] * (size - 100), verdicts[100:], ids[100:], by="b"
        ),
        "`undo` those": lambda: client.undo(by="b"),
        "`texts --suspect`": lambda: list(client.texts(suspect=True, limit=100)),
        "`inspect`": client.inspect,
        "`check`": client.check,
        "`export`": lambda: client.export_file(f"{folder}/model"),
        "`import`": lambda: client.import_file(f"{folder}/model", replace=True),
        "`rebuild`": client.rebuild,
        "`rename`": lambda: client.rename("1", "one"),
        "`evaluate`, 10 folds": lambda: nbstream.evaluate(texts, labels),
        "`forget` all": lambda: client.forget(range(size)),
    }


def commands(server: Server) -> None:
    nbstream.evaluate(*take(endless(), 100), folds=2)  # This loads the kernels.
    took = defaultdict(list)
    for size in (1000, 100_000):
        with (
            Workers(server.url, 1),
            scratch_model(server.url) as client,
            tempfile.TemporaryDirectory() as folder,
        ):
            for name, work in _features(client, size, folder).items():
                took[name].append(f"{seconds(work):.2f}")
    for name, figures in took.items():
        report(name, " | ".join(figures))


def _write_every_format(folder: Path, rows: list[tuple[str, str]]) -> None:
    objects = [{"text": text, "label": label} for text, label in rows]
    with (folder / "csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    (folder / "gzip").write_bytes(gzip.compress((folder / "csv").read_bytes()))
    (folder / "jsonl").write_text("\n".join(map(json.dumps, objects)))
    (folder / "json").write_text(json.dumps(objects))
    (folder / "labelled-lines").write_text("".join(f"{x}\t{t}\n" for t, x in rows), "utf-8")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for number, (text, label) in enumerate([("text", "label"), *rows]):
        sheet.append([text, label])
        if number:
            (folder / "folder" / label).mkdir(parents=True, exist_ok=True)
            (folder / "folder" / label / str(number)).write_text(text, "utf-8")
    book.save(folder / "xlsx")


def readers(_server: Server) -> None:
    for size in (1000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            _write_every_format(Path(folder), list(islice(endless(), size)))
            paths = sorted(Path(folder).iterdir())
            times = (
                seconds(lambda path=path: sum(1 for _ in Inputs([str(path)], Options())))
                for path in paths
            )
            costs = (
                f"{path.name} {took / size * 1e6:.1f}"
                for path, took in zip(paths, times, strict=True)
            )
            report(f"Reading {size:,} rows, µs each", ", ".join(costs))


if __name__ == "__main__":
    run_parts(memory, million, window, gigabyte, commands, readers)
