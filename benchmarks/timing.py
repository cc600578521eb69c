"""How speed is measured: contenders take turns, and a figure is a median with its range."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nbstream
from benchmarks.datasets import Labelled, other_tweets
from benchmarks.harness import Server, Workers, scratch_model, seconds

RUNS = int(os.environ.get("NBSTREAM_BENCH_RUNS", "9"))
CORES = 2

Texts = Sequence[str]
Figures = NDArray[np.float64]


def in_turns(contenders: Mapping[str, Callable[[], Any]]) -> dict[str, Figures]:
    """Each contender's figure in each run. A slow spell of the machine then slows them all."""
    found = [[run() for run in contenders.values()] for _ in range(RUNS)]
    return dict(zip(contenders, map(np.array, zip(*found, strict=True)), strict=True))


def spread(figures: Figures, style: str = ".2f") -> str:
    return f"{np.median(figures):{style}} ({min(figures):{style}} to {max(figures):{style}})"


def per_second(rates: Figures) -> str:
    return f"{np.median(rates):,.0f}/s"


@contextmanager
def trained(server: Server, training: Labelled) -> Iterator[nbstream.Client]:
    with scratch_model(server.url) as client:
        with Workers(server.url, 1):
            client.learn(*training)
        yield client


@contextmanager
def new_workers(
    server: Server, client: nbstream.Client, warm: Texts = (), count: int = CORES
) -> Iterator[Workers]:
    """They have loaded the model, and have seen none of the texts that are timed."""
    with Workers(server.url, count) as workers:
        client.classify(warm or other_tweets())
        time.sleep(0.5)
        yield workers


def own_rate(
    server: Server, client: nbstream.Client, rows: int, work: Callable[[], Any], **workers: Any
) -> float:
    with new_workers(server, client, **workers):
        return rows / seconds(work)


def peer_rate(classify: Callable[[Texts], Any], texts: Texts, warm: Texts) -> float:
    """Texts a second of one process per core, each with its share of the texts already in memory."""
    context = multiprocessing.get_context("fork")
    gate = context.Barrier(CORES + 1, timeout=300)

    def share(number: int) -> None:
        part = texts[number::CORES]
        classify(warm)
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


def with_cpu(server: Server, workers: Workers, work: Callable[[], Any]) -> Figures:
    """The seconds that pass, and those of CPU that Redis, the workers and this process use."""

    def clocks() -> Figures:
        used = server.cpu_seconds(), workers.cpu_seconds(), time.process_time()
        return np.array([time.perf_counter(), *used])

    before = clocks()
    work()
    return clocks() - before


def cpu_per_text(runs: Figures, rows: int) -> str:
    """`runs` holds a result of `with_cpu` for each run."""
    _, redis, workers, client = np.median(runs, axis=0) / rows * 1e6
    return f"µs of CPU a text: Redis {redis:.2f}, workers {workers:.2f}, client {client:.2f}"


def percentiles(times: Sequence[float]) -> str:
    return "p50 {:.1f} ms, p99 {:.1f} ms".format(*np.percentile(times, (50, 99)) * 1000)


def in_background(url: str, model: str, work: Callable[[nbstream.Client], object]) -> BaseProcess:
    """Start `work` in another process, with a client of its own."""

    def run() -> None:
        with nbstream.connect(url, model) as client:
            work(client)

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    return process
