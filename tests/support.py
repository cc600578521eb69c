"""Generated texts, the command line, a worker in this process, and views of what is stored."""

import json
import random
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.harness import NBSTREAM, wait_until
from nbstream.engine.learning import Learning
from nbstream.engine.replica import Replica
from nbstream.store import keys, ledger, models, wire
from nbstream.store.lease import Lease, LeaseLostError

TEXTBOOK = (
    ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao", "Tokyo Japan Chinese"],
    ["c", "c", "c", "j"],
)
PHONES = ["I love this phone", "I hate this phone"], ["good", "bad"]


FIXTURES = Path(__file__).parent / "fixtures"


class Command:
    def __init__(self, *common):
        self.common = common

    def __call__(self, *arguments, code=0, stdin=None, **options):
        command = [*NBSTREAM, *self.common, *map(str, arguments)]
        done = subprocess.run(
            command, input=stdin or "", capture_output=True, text=True, check=False, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def lines(self, *arguments, **options):
        return [json.loads(line) for line in self(*arguments, **options).stdout.splitlines()]

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [*NBSTREAM, *self.common, *map(str, arguments)], text=True, **options
        )


def generated(count, seed=0, labels=("red", "green", "blue")):
    """Distinct texts of made-up words, two of which point to the label."""
    rng, texts, targets = random.Random(seed), [], []
    for number in range(count):
        label = rng.choice(labels)
        words = [f"{label}{rng.choice('abcdefgh')}" for _ in range(2)]
        words += [f"w{rng.randrange(300)}" for _ in range(5)] + [f"s{seed}{number:06}"]
        rng.shuffle(words)
        texts.append(" ".join(words))
        targets.append(label)
    return texts, targets


def raw(client):
    """The client's redis-py connection."""
    return client.link.connection.redis


def model_of(client):
    return models.find(client.link.connection, client.model)


def replica_of(client, worker="here"):
    return Replica(client.link.connection, worker, model_of(client))


def submit(client, rows, *, awaited=False):
    """Queue one learn batch of exactly these rows, and give its id."""
    return client._submitter.submit("learn", wire.Batch.of(rows), awaited=awaited)


def claim(client, worker="here"):
    """Lease a learn batch for a worker in this process."""
    if lease := Lease.claim(client.link.connection, wire.Claimant(worker), ["learn"]):
        lease.read()
    return lease


def learn_here(lease, replica):
    with suppress(LeaseLostError):
        Learning(lease, lambda _: replica, lambda: None).run()


def _generation(client):
    return models.generation_of(client.link.connection, client.model)


def stored_counts(client):
    """label -> feature -> count, as HGETALL shows them."""
    redis, prefix = raw(client), keys.counts(_generation(client), "")
    return {
        name.decode().removeprefix(prefix): {
            f.decode(): int(n) for f, n in redis.hgetall(name).items()
        }
        for name in redis.scan_iter(prefix + "*", 1000)
    }


def stored_ledger(client):
    stored = raw(client).hgetall(keys.ledger(_generation(client)))
    entries = {i.decode(): ledger.Entry.decode(entry) for i, entry in stored.items()}
    return {i: (entry.text, entry.label) for i, entry in entries.items()}


def reference_counts(rows, algorithm="auto", *, pairs=False):
    """The counts of (text, label) rows whose words are separated by spaces. Redis holds no `pairs`."""
    counts = {}
    for text, label in rows:
        words = text.split()
        if algorithm == "auto":
            neighbours = zip(["", *words], [*words, ""], strict=True) if pairs else ()
            words = {*words, *map(" ".join, neighbours)}
        counts.setdefault(label, Counter()).update(words)
    return counts


def drained(client, seconds=90):
    wait_until(lambda: not client.stats().queued, seconds)
    return client


def holds(redis, secret):
    """The keys whose name or value holds `secret`."""
    read = {
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"set": redis.smembers,
        b"list": lambda name: redis.lrange(name, 0, -1),
        b"zset": lambda name: redis.zrange(name, 0, -1),
        b"stream": redis.xrange,
        b"none": str,
    }
    return [
        name for name in redis.scan_iter() if secret in repr((name, read[redis.type(name)](name)))
    ]
