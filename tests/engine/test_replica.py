"""A replica must be exact, since the counts that a worker commits are worked out from it."""

import itertools

import pytest

from benchmarks.harness import Workers
from nbstream.core.errors import UnavailableError
from nbstream.core.rows import make_row
from nbstream.model import counts
from nbstream.store import workers
from tests.support import (
    claim,
    drained,
    generated,
    learn_here,
    model_of,
    raw,
    reference_counts,
    replica_of,
    stored_ledger,
    submit,
)


def learn_batch(replica, client, texts, labels):
    submit(client, list(map(make_row, texts, labels)))
    learn_here(claim(client), replica)


@pytest.fixture
def trained(server, alone):
    with Workers(server.url, 1):
        alone.learn(*generated(3000))
    return model_of(alone)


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
    restarts = restart_in_a_scan(server, raw(alone), monkeypatch)
    learn_batch(replica_of(alone), alone, *generated(3000, seed=1))
    assert not restarts
    assert alone.check().ok


def test_an_export_that_redis_restarts_in_is_refused(server, alone, trained, monkeypatch, tmp_path):
    restart_in_a_scan(server, raw(alone), monkeypatch)
    with pytest.raises(UnavailableError, match="restarted"):
        alone.export_file(tmp_path / "export.gz")
    assert not (tmp_path / "export.gz").exists()


@pytest.mark.parametrize("failing_write", [1, 2])
def test_a_replica_that_ran_out_of_memory_loads_afresh(alone, trained, monkeypatch, failing_write):
    replica = replica_of(alone)
    learn_batch(replica, alone, ["reda bluea"], ["red"])
    write, calls = counts.write, itertools.count(1)

    def write_half(table, keys, *columns, replace):
        if next(calls) == failing_write:
            write(table, keys[:3], *(column[:3] for column in columns), replace=replace)
            raise MemoryError
        return write(table, keys, *columns, replace=replace)

    monkeypatch.setattr(counts, "write", write_half)
    with pytest.raises(MemoryError):
        replica.take_in_own()
    fresh = replica_of(alone, "there")
    answers = []
    for each in (replica, fresh):
        each.catch_up()
        answers.append(each.classifier.probabilities(each.classifier.features(["redx bluex"])))
    assert answers[0] == pytest.approx(answers[1], rel=1e-9)


def test_a_replica_loads_right_while_others_write(nb, monkeypatch):
    monkeypatch.setattr("nbstream.store.hashes.PAGE_BYTES", 20_000)
    texts, labels = generated(3000)
    nb.learn(texts, labels, range(3000))
    redis = raw(nb)
    replica = replica_of(nb, "reader")
    scan = redis.hscan
    changed = iter(range(3000))

    def scan_and_write(*arguments, **options):
        page = scan(*arguments, **options)
        workers.sweep(nb.link.connection, "reader")
        if (number := next(changed)) < 40:
            nb.learn([texts[number]], ["new"], [number])
            nb.forget([2999 - number])
        return page

    with monkeypatch.context() as patch:
        patch.setattr(redis, "hscan", scan_and_write)
        replica.catch_up()
    workers.leave(nb.link.connection, "reader")
    assert_exact(replica, nb, zip(texts, labels, strict=True))


def test_a_replica_that_loads_sees_neither_or_both_of_two_changes_that_cancel(nb, monkeypatch):
    monkeypatch.setattr("nbstream.store.hashes.PAGE_BYTES", 20_000)
    texts, labels = generated(1000)
    nb.learn(texts, labels, range(1000))
    redis, replica = raw(nb), replica_of(nb, "reader")
    scan, ledger_pages = redis.hscan, itertools.count()

    def scan_and_move(name, *arguments, **options):
        page = scan(name, *arguments, **options)
        workers.sweep(nb.link.connection, "reader")
        if name.endswith(":ledger") and next(ledger_pages) == 4:
            moves = [
                row
                for number in range(1000)
                for row in (
                    {"id": number, "forget": True},
                    {"id": f"moved {number}", "text": texts[number], "label": labels[number]},
                )
            ]
            nb.push(moves)
            drained(nb)
        return page

    with monkeypatch.context() as patch:
        patch.setattr(redis, "hscan", scan_and_move)
        replica.catch_up()
    workers.leave(nb.link.connection, "reader")
    assert next(ledger_pages) > 5
    assert_exact(replica, nb, [])


def assert_exact(replica, client, former_rows):
    """Its words and pairs are those of the ledger, and no others of `former_rows` are left."""
    counted = reference_counts(stored_ledger(client).values(), pairs=True)
    former = reference_counts(former_rows, pairs=True)
    names, labels = sorted(set().union(*counted.values(), *former.values())), sorted(counted)
    expected = [[counted[label][name] for label in labels] for name in names]
    assert replica.classifier.counts.lookup(names, labels).tolist() == expected
