"""Many models on one Redis, and texts that are made to be slow.

python -m benchmarks.sharing [many] [neighbours] [hostile]
"""

import time

import numpy as np

import nbstream
from benchmarks.harness import (
    Server,
    Workers,
    report,
    run_parts,
    scratch_model,
    seconds,
    wait_until,
)
from benchmarks.hostile_texts import HOSTILE, of_length
from benchmarks.scale import endless, take, worker_mb
from benchmarks.timing import cpu_per_text, in_background, percentiles, with_cpu

MODELS = 1000


def many(server: Server) -> None:
    rows = endless()
    with nbstream.connect(server.url) as root:
        clients = [root.using(f"m{number}") for number in range(MODELS)]
        with Workers(server.url, 1) as workers:
            root.learn(*take(rows, 50))
            time.sleep(2)
            before, in_redis = worker_mb(workers), root.stats().memory.used
            for client in clients:
                client.learn(*take(rows, 50))
                client.classify(take(rows, 20)[0], range(20))
            report(
                f"A worker's memory per model, of {MODELS:,}",
                f"{(worker_mb(workers) - before) / MODELS:.2f} MB",
            )
            time.sleep(3)  # The change logs are dropped meanwhile.
            grown = root.stats().memory.used - in_redis
            report("Redis's memory per model", f"{grown / MODELS / 1024:.0f} KB")
        with Workers(server.url, 2) as workers:
            for title in (
                "One text to each model in turn, with new workers",
                "The same, a second time",
            ):
                times = [seconds(lambda: client.classify([next(rows)[0]])) for client in clients]
                report(title, percentiles(times))
            used = with_cpu(
                server, workers, lambda: [own.classify("hi", ["id"]) for own in clients]
            )
            report("One text with an id to each model", cpu_per_text(used[None], MODELS))
            time.sleep(2)
            before = server.redis.info("stats")["total_commands_processed"]
            time.sleep(10)
            commands = server.redis.info("stats")["total_commands_processed"] - before
            report("Two idle workers", f"{commands / 10:.0f} commands a second")


def neighbours(server: Server) -> None:
    bulk, rows = take(endless(), 300_000), endless()
    for count in (1, 2):
        with (
            Workers(server.url, count),
            scratch_model(server.url) as busy,
            scratch_model(server.url) as quiet,
        ):
            quiet.learn(*take(rows, 50))
            for title, work in (
                ("loads 300,000 rows", lambda nb: nb.learn(*bulk)),
                ("is checked", lambda nb: nb.check()),
            ):
                other = in_background(server.url, busy.model, work)
                times = []
                while other.is_alive():
                    times.append(seconds(lambda: quiet.learn(*take(rows, 1))))
                    time.sleep(0.05)
                wait_until(lambda: not busy.stats().queued)
                report(
                    f"One `learn` while another model {title}, {count} of 2 workers",
                    f"median {np.median(times):.2f} s, worst {max(times):.2f} s",
                )


def hostile(server: Server) -> None:
    def cost(text: str) -> float:
        """Learn it, classify it and forget it."""
        steps = (
            lambda: client.learn([text], ["0"], [1]),
            lambda: client.classify([text]),
            lambda: client.forget([1]),
        )
        return min(sum(map(seconds, steps)) for _ in range(3))

    with Workers(server.url, 1), scratch_model(server.url) as client:
        client.learn(*take(endless(), 1000))
        tweets = " ".join(take(endless(), 20_000)[0])
        usual = cost(tweets[:1_000_000])
        report("1,000,000 characters of tweets", f"{usual:.2f} s")
        for name, unit in HOSTILE.items():
            report(name, f"{cost(of_length(unit, 1_000_000)) / usual:.1f}x")


if __name__ == "__main__":
    run_parts(many, neighbours, hostile)
