"""Queues and models take turns, and a worker's memory follows its models."""

import time

import pytest

from benchmarks.harness import Workers, wait_until
from nbstream.core.rows import make_row
from nbstream.engine.runner import Runner
from nbstream.store import keys, ledger, wire
from nbstream.store.lease import LeaseLostError
from tests.support import PHONES, claim, generated, model_of, submit


def runner_for(client, budget=1 << 30):
    return Runner(client.link.connection, "here", keys.QUEUES, budget)


@pytest.mark.parametrize(("flooded", "other"), [("learn", "classify"), ("classify", "learn")])
def test_neither_queue_starves(alone, flooded, other):
    alone.create()
    for queue, count in ((flooded, 20), (other, 1)):
        for number in range(count):
            row = make_row(f"text {number}", "x" if queue == "learn" else None)
            alone._submitter.submit(queue, wire.Batch.of([row]), awaited=True)
    runner = runner_for(alone)
    assert (runner.run_next(), runner.run_next()) == (True, True)
    assert alone.stats()[{"learn": "rows_learned", "classify": "rows_classified"}[other]] == 1


@pytest.mark.parametrize("label", ["x", None])
def test_models_take_turns(alone, label):
    busy, quiet = alone.using("busy"), alone.using("quiet")
    for client, count in ((busy, 20), (quiet, 1)):
        for number in range(count):
            client.push([{"text": f"text {number}", "label": label}])
    runner = runner_for(alone)
    assert (runner.run_next(), runner.run_next()) == (True, True)
    assert (busy.stats().queued, quiet.stats().queued) == (19, 0)


def test_no_worker_waits_on_one_model_while_another_has_work(server, alone):
    other = alone.using("other")
    for number in range(3):
        submit(alone, [make_row(f"text {number}", "x")])
    claim(alone, "slow")
    server.redis.zadd(keys.workers(), {"slow": time.time() + 4})
    with Workers(server.url, 1):
        with ledger.paused(alone.link.connection, model_of(alone)):
            assert other.learn(*PHONES).learned == 2
            assert alone.stats().queued == 3
        wait_until(lambda: alone.stats().texts == 3)


def test_a_worker_that_plans_ahead_gives_way(alone):
    for number in range(2):
        submit(alone, [make_row(f"text {number}", "x")])
    claim(alone, "first")
    second = claim(alone, "second")
    assert not second.turn().go
    submit(alone.using("other"), [make_row("a", "x")])
    with pytest.raises(LeaseLostError):
        second.turn()
    second.release()
    assert claim(alone, "second").model == "other"


def test_replicas_keep_to_the_budget_and_come_back(alone):
    runner, texts = runner_for(alone, budget=1 << 20), generated(50)
    clients = [alone.using(f"m{number}") for number in range(12)]
    for client in clients * 2:
        client.push(
            [{"text": text, "label": label} for text, label in zip(*texts, strict=True)]
            + ["reda redb"]
        )
        while runner.run_next():
            pass
        kept = runner._replicas._by_use.values()
        assert sum(replica.nbytes for replica in kept) <= 1 << 20
    assert 2 < len(kept) < 12
    assert [[p.label for p in client.results()] for client in clients] == [["red", "red"]] * 12


def test_idle_models_cost_redis_nothing(server, alone):
    def commands_in(seconds):
        before = server.redis.info("stats")["total_commands_processed"]
        time.sleep(seconds)
        return server.redis.info("stats")["total_commands_processed"] - before

    with Workers(server.url, 1):
        for number in range(100):
            alone.using(f"m{number}").learn(*PHONES)
            alone.using(f"m{number}").classify(["love"], [1])
        wait_until(lambda: not server.redis.exists(keys.unread_logs()))
        assert commands_in(3) < 300


def test_what_was_learned_is_seen_on_every_worker(alone):
    """Each runner is a worker with a replica of its own, and each must answer in turn."""
    runners = [Runner(alone.link.connection, name, keys.QUEUES, 1 << 30) for name in "uvw"]
    for number, learner in enumerate(runners * 2):
        alone.push(
            [{"text": f"zebra{number} {word}", "label": f"new{number}"} for word in "abc"]
            + [{"text": "z", "label": "z"}]
        )
        assert learner.run_next()
        for runner in runners:
            alone.push([f"zebra{number}"])
            assert runner.run_next()
        assert [prediction.label for prediction in alone.results()] == [f"new{number}"] * 3
