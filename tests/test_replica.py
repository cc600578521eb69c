"""A replica must be exact, since the counts that a worker commits are worked out from it."""

import itertools

import pytest

from benchmarks.harness import Workers
from nbstream.engine.learning import Learning
from nbstream.engine.replica import Replica
from nbstream.errors import UnavailableError
from nbstream.model import counts
from nbstream.rows import Row
from nbstream.store import models, wire
from nbstream.store.lease import Lease
from tests.support import generated, reference_counts, stored_counts


def learn_here(replica, client, texts, labels):
    """Learn one batch in this process."""
    client.queues.submit("learn", wire.Batch.of(list(map(Row, texts, labels))), awaited=False)
    lease = Lease.claim(replica.connection, "here", "learn")
    Learning(lease, lambda: replica, lambda: None).run()


@pytest.fixture
def trained(server, alone):
    with Workers(server.url, 1):
        alone.learn(*generated(3000))
    return models.find(alone.link.connection, alone.model)


def restart_in_a_scan(server, redis, monkeypatch):
    scan, restarts = redis.hscan, [server]

    def scan_and_restart(*arguments, **options):
        page = scan(*arguments, **options)
        if restarts and page[0] and arguments[1]:
            restarts.pop().kill()
            server.start()
        return page

    monkeypatch.setattr(redis, "hscan", scan_and_restart)
    return restarts


def test_a_replica_loads_right_though_redis_restarts(server, alone, trained, monkeypatch):
    restarts = restart_in_a_scan(server, alone.link.connection, monkeypatch)
    learn_here(Replica(alone.link.connection, "here", trained), alone, *generated(3000, seed=1))
    assert not restarts
    assert alone.check().ok


def test_an_export_that_redis_restarts_in_is_refused(server, alone, trained, monkeypatch, tmp_path):
    restart_in_a_scan(server, alone.link.connection, monkeypatch)
    with pytest.raises(UnavailableError, match="restarted"):
        alone.export_file(tmp_path / "export.gz")
    assert not (tmp_path / "export.gz").exists()


@pytest.mark.parametrize("failing_write", [1, 2])
def test_a_replica_that_ran_out_of_memory_loads_afresh(alone, trained, monkeypatch, failing_write):
    replica = Replica(alone.link.connection, "here", trained)
    learn_here(replica, alone, ["reda bluea"], ["red"])
    write, calls = counts.write, itertools.count(1)

    def write_half(table, keys, *columns, replace):
        if next(calls) == failing_write:
            write(table, keys[:3], *(column[:3] for column in columns), replace=replace)
            raise MemoryError
        return write(table, keys, *columns, replace=replace)

    monkeypatch.setattr(counts, "write", write_half)
    with pytest.raises(MemoryError):
        replica.take_in_own()
    fresh = Replica(alone.link.connection, "there", trained)
    answers = []
    for each in (replica, fresh):
        each.catch_up()
        answers.append(each.classifier.probabilities(each.classifier.features(["redx bluex"])))
    assert answers[0] == pytest.approx(answers[1], rel=1e-9)


def test_a_replica_loads_right_while_others_write(nb, monkeypatch):
    monkeypatch.setattr("nbstream.store.ledger._PAGE_BYTES", 20_000)
    texts, labels = generated(3000)
    nb.learn(texts, labels, range(3000))
    redis = nb.link.connection
    replica, scan, changed = (
        Replica(redis, "reader", models.find(redis, nb.model)),
        redis.hscan,
        iter(range(3000)),
    )

    def scan_and_write(*arguments, **options):
        page = scan(*arguments, **options)
        if (number := next(changed)) < 40:
            nb.learn([texts[number]], ["new"], [number])
            nb.forget([2999 - number])
        return page

    redis.zadd("nbstream:workers", {"reader": 2e10})
    with monkeypatch.context() as patch:
        patch.setattr(redis, "hscan", scan_and_write)
        replica.catch_up()
    redis.zrem("nbstream:workers", "reader")
    stored = stored_counts(nb)
    names = sorted(set().union(*reference_counts(zip(texts, labels, strict=True)).values()))
    expected = [[stored[label].get(name, 0) for label in sorted(stored)] for name in names]
    assert replica.classifier.counts.lookup(names, sorted(stored)).tolist() == expected
