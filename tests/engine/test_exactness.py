"""The counts are those of the ledger, whatever the order, batching and redelivery."""

import copy
import itertools
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.harness import Workers
from nbstream.core.rows import Row, make_row
from nbstream.model.offline import train
from nbstream.store import wire, workers
from nbstream.store.lease import Lease, LeaseLostError, Turn
from tests.support import (
    claim,
    generated,
    learn_here,
    raw,
    reference_counts,
    replica_of,
    stored_counts,
    stored_ledger,
)

texts = st.lists(st.sampled_from(["aa", "bb", "cc", "dd"]), min_size=1, max_size=4).map(" ".join)
labels, ids = st.sampled_from("xyz"), st.sampled_from("123456")
rows = st.builds(make_row, texts | st.none(), labels, ids) | ids.map(
    lambda id: Row("forget", None, id=id)
)
names = (f"m{number}" for number in itertools.count())


def reference(operations, keep_last):
    held, outcomes = {}, Counter()
    for row in operations:
        old = held.get(row.id)
        if row.action == "forget":
            outcomes["forgotten" if held.pop(row.id, None) else "unknown"] += 1
        elif row.text or old:
            new = (row.text or old[0], row.label)
            same_text = old and old[0] == new[0]
            outcomes[
                "learned"
                if not old
                else "duplicates"
                if old == new
                else "relabelled"
                if same_text
                else "replaced"
            ] += 1
            held.pop(row.id, None)
            held = dict([*held.items(), (row.id, new)][-(keep_last or 99) :])
    return held, outcomes


@settings(max_examples=120)
@given(
    batches=st.lists(st.lists(rows, min_size=1, max_size=6), min_size=1, max_size=6),
    keep_last=st.none() | st.integers(1, 4),
    algorithm=st.sampled_from(["auto", "multinomial"]),
    seed=st.integers(0, 1000),
    transaction_counts=st.sampled_from([0, 1000]),
)
def test_any_operations_match_a_plain_reference(
    alone, monkeypatch, batches, keep_last, algorithm, seed, transaction_counts
):
    """Three workers take batches in any order, and old leases are run again as after a pause."""
    monkeypatch.setattr("nbstream.store.lease._TRANSACTION_COUNTS", transaction_counts)
    client, rng = alone.using(next(names)), random.Random(seed)
    chosen = client.create(keep_last=keep_last, algorithm=algorithm, holdout=0.5)
    sent = [
        client._submitter.submit("learn", wire.Batch.of(batch), awaited=True) for batch in batches
    ]
    replicas = {worker: replica_of(client, worker) for worker in "uvw"}
    held, old_leases = {}, []

    def run(worker, lease):
        def would_wait():
            if not (turn := Lease.turn(lease)).go:
                raise LeaseLostError
            return turn

        lease.turn = would_wait
        learn_here(lease, replicas[worker])

    while client.stats().queued:
        worker = rng.choice("uvw")
        if old_leases and rng.random() < 0.3:
            worker, old = rng.choice(old_leases)
            again = copy.copy(old)
            # Its commit arrives late, past any check of the turn.
            again.turn = lambda: Turn(go=True)
            learn_here(again, replicas[worker])
        elif worker in held:
            run(worker, lease := held.pop(worker))
            lease.release()
        elif lease := claim(client, worker):
            held[worker] = lease
            old_leases.append((worker, copy.copy(lease)))

    expected, outcomes = reference(itertools.chain(*batches), keep_last)
    replies = [reply for batch in sent for reply in client._submitter.replies(batch)]
    assert (
        sum((Counter({k: len(v) for k, v in r.outcomes.items()}) for r in replies), Counter())
        == outcomes
    )
    assert stored_ledger(client) == expected
    assert stored_counts(client) == reference_counts(expected.values(), algorithm)
    assert client.check().ok
    if expected:
        fresh = train(chosen, *zip(*expected.values(), strict=True))
        probes = ["aa bb", "bb aa aa", "dd cc bb", "dd c", "ddd"]
        for replica in replicas.values():
            replica.catch_up()
            replica.classifier.update(replica.labels)
            fresh.update(replica.labels)
            found, wanted = (
                own.probabilities(own.features(probes)) for own in (replica.classifier, fresh)
            )
            assert found == pytest.approx(wanted)
    for worker in "uvw":
        workers.leave(alone.link.connection, worker)
    client.drop()


def test_four_workers_leave_the_counts_and_report_of_one(server, alone):
    texts, labels = generated(20_000)
    ids, found = [n % 9000 for n in range(len(texts))], []
    for count in (1, 4):
        with Workers(server.url, count):
            client = alone.using(f"by{count}")
            found.append((client.learn(iter(texts), labels, ids), stored_counts(client)))
    assert found[0] == found[1]
    assert found[0][1] == reference_counts(zip(texts[-9000:], labels[-9000:], strict=True))


def test_check_finds_a_tampered_count(nb, cli):
    nb.learn(*generated(50))
    assert cli.json("check")["ok"]
    raw(nb).hincrby(nb.inspect().keys["red"], "reda", 1)
    report = cli.json("check", code=1)
    assert report["differences"] == 1
    assert "'reda' under label 'red'" in report["examples"][0]


def test_forgetting_long_texts_goes_in_short_steps(nb):
    texts = [f"{number} " + "word " * 20_000 for number in range(100)]
    nb.learn(texts, ["x", "y"] * 50, range(100))
    forgetting = wire.Batch.of([Row("forget", None, None, str(number)) for number in range(100)])
    steps = nb._submitter.replies(nb._submitter.submit("learn", forgetting, awaited=True))
    assert max(len(step.outcomes["forgotten"]) for step in steps) <= 15
    assert (nb.stats().texts, stored_counts(nb)) == (0, {})
