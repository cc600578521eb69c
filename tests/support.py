"""Generated texts, and views of what is stored."""

import random
from collections import Counter

from benchmarks.harness import wait_until
from nbstream.store import keys, ledger, models

TEXTBOOK = (
    ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao", "Tokyo Japan Chinese"],
    ["c", "c", "c", "j"],
)
PHONES = ["I love this phone", "I hate this phone"], ["good", "bad"]


def generated(count, seed=0, labels=("red", "green", "blue")):
    """Distinct texts of made-up words, two of which point to the label."""
    rng, texts, targets = random.Random(seed), [], []
    for number in range(count):
        label = rng.choice(labels)
        words = [f"{label}{rng.choice('abcdefgh')}" for _ in range(2)]
        words += [f"w{rng.randrange(300)}" for _ in range(5)] + [f"s{seed}n{number}"]
        rng.shuffle(words)
        texts.append(" ".join(words))
        targets.append(label)
    return texts, targets


def _generation(client):
    return models.generation_of(client.link.connection, client.model)


def stored_counts(client):
    """label -> feature -> count, as HGETALL shows them."""
    redis, prefix = client.link.connection, keys.counts(_generation(client), "")
    return {
        name.decode().removeprefix(prefix): {
            f.decode(): int(n) for f, n in redis.hgetall(name).items()
        }
        for name in redis.scan_iter(prefix + "*", 1000)
    }


def stored_ledger(client):
    stored = client.link.connection.hgetall(keys.ledger(_generation(client)))
    entries = {i.decode(): ledger.Entry.decode(entry) for i, entry in stored.items()}
    return {i: (entry.text, entry.label) for i, entry in entries.items()}


def reference_counts(pairs, algorithm="auto"):
    """The counts of (text, label) pairs whose words are separated by spaces."""
    counts = {}
    for text, label in pairs:
        words = text.split()
        if algorithm == "auto":
            words = {*words, *map(" ".join, zip(["", *words], [*words, ""], strict=True))}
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
