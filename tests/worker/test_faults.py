"""Real crashes of real processes."""

import json
import os
import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from rq import Callback, Queue, Worker
from rq.serializers import JSONSerializer

import nbstream
from benchmarks.datasets import tweets
from benchmarks.harness import Server, Workers, wait_until
from nbstream.core.reports import LearnReport
from nbstream.core.rows import make_row
from nbstream.embedded.server import find_program
from nbstream.store import keys
from nbstream.store.limits import FORMAT_VERSION
from tests.proxy import LossyProxy
from tests.support import (
    PHONES,
    Command,
    claim,
    drained,
    generated,
    raw,
    reference_counts,
    stored_counts,
    submit,
)

FULL = bool(os.environ.get("NBSTREAM_FULL_FAULT_RUN"))


@pytest.fixture
def faulty(server, tmp_path):
    """One worker with the faults of `faults/sitecustomize.py`. Its log goes to `log`."""
    environment = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[1] / "faults"),
        "FAULTS": str(tmp_path),
        "NBSTREAM_STUCK_SECONDS": "4",
    }
    with (
        (tmp_path / "log").open("w") as log,
        Workers(server.url, 1, env=environment, stderr=log) as workers,
    ):
        yield workers


@pytest.mark.timeout(1800)
def test_the_fault_run(tmp_path):
    """Kills, a pause, lost replies and restarts of Redis. NBSTREAM_FULL_FAULT_RUN=1 runs it at full size."""
    texts, labels = tweets() if FULL else generated(12_000)
    if FULL:
        texts, labels = texts + [f"{text} again" for text in texts[:732]], labels + labels[:732]
    faults = ["kill"] * (50 if FULL else 8) + ["pause", "restart", "restart"]
    rng, done = random.Random(0), []
    rng.shuffle(faults)

    def paced(column):
        """Keep the stream going until the last fault."""
        for number, value in enumerate(column):
            wait_until(lambda: len(done) >= number * (len(faults) + 1) // len(texts), 600)  # noqa: B023
            yield value

    with (
        Server(tmp_path / "redis", "--appendfsync", "always", program=find_program()) as server,
        LossyProxy(server.port, 0) as proxy,
        Workers(proxy.url, 3) as workers,
        nbstream.connect(proxy.url, timeout=120) as nb,
        ThreadPoolExecutor() as pool,
    ):
        nb.learn(*PHONES)
        proxy.rate = 0.01
        learned = pool.submit(nb.learn, paced(texts), labels)
        pushed = pool.submit(
            nb.push, paced([{"text": text, "meta": n} for n, text in enumerate(texts)])
        )
        waited = pool.submit(nb.classify, paced(texts))
        for fault in faults:

            def busy():
                holders = {lease.split()[0].decode() for lease in server.redis.hkeys(keys.leases())}
                with suppress(psutil.Error):
                    return [p for p in workers.processes() if holders & set(p.cmdline())]

            victims = workers.processes()
            with suppress(TimeoutError):
                victims = wait_until(busy, 3)
            time.sleep(rng.random() / 20)
            victim = rng.choice(victims)
            if fault == "restart":
                server.kill()
                time.sleep(0.5)
                server.start()
            elif fault == "pause":
                victim.suspend()
                time.sleep(7)
                victim.resume()
            else:
                victim.kill()
                victim.wait()
            done.append(fault)

        assert dict(learned.result()) == dict(LearnReport(learned=len(texts)))
        assert pushed.result().classify == len(texts)
        assert len(waited.result()) == len(texts)
        assert sorted(prediction.meta for prediction in nb.results()) == list(range(len(texts)))
        assert proxy.lost > 5
        proxy.rate = 0
        assert nb.failed() == []
        clean = nb.using("clean")
        clean.learn(PHONES[0] + texts, PHONES[1] + labels)
        assert stored_counts(nb) == stored_counts(clean)
        assert nb.check().ok


@pytest.mark.parametrize(("queue", "requests"), [("learn", 45), ("classify", 20)])
def test_a_kill_at_each_step_from_pop_to_acknowledgement(alone, faulty, tmp_path, queue, requests):
    alone.create(algorithm="multinomial", holdout=0.5)
    pairs = [("a b", "x"), ("c", "y")]
    alone.learn(*zip(*pairs, strict=True))
    answered_before_dying = False
    for step in range(requests):
        wait_until(lambda: all(worker.get_state() == "idle" for worker in Worker.all(raw(alone))))
        (tmp_path / "die").write_text(str(step))
        [victim] = faulty.processes()
        if queue == "learn":
            texts, labels = generated(6, step)
            assert alone.learn(texts, labels).learned == 6
            pairs += zip(texts, labels, strict=True)
        else:
            alone.push([{"text": "a", "meta": step}])
            assert [prediction.meta for prediction in alone.results()] == [step]
        # If no successor has registered yet, the victim answered: every earlier step has been tried.
        listed = {raw(alone).hget(w, "pid") for w in raw(alone).smembers("rq:workers")}
        answered_before_dying = not listed & {
            str(p.pid).encode() for p in faulty.processes() if p != victim
        }
        victim.wait(30)
        faulty.__enter__()
        if answered_before_dying:
            break
    assert answered_before_dying
    assert stored_counts(alone) == reference_counts(pairs, "multinomial")


def test_a_silent_workers_batch_is_taken_over(server, alone):
    texts, labels = generated(30_000)
    with Workers(server.url, 1) as doomed:
        alone.push(
            {"text": text, "label": label} for text, label in zip(texts, labels, strict=True)
        )
        [worker] = doomed.processes()
        doomed.supervisor.suspend()  # as when the whole machine is lost

        def frozen_in_a_batch():
            worker.suspend()
            return server.redis.hlen(keys.leases()) or worker.resume()

        wait_until(frozen_in_a_batch)
        worker.kill()
        doomed.supervisor.kill()
    [(_, expires)] = server.redis.zrange(keys.workers(), 0, -1, withscores=True)
    assert expires - time.time() < 5
    with Workers(server.url, 1):
        assert stored_counts(drained(alone)) == reference_counts(zip(texts, labels, strict=True))


def test_a_batch_in_hand_is_done_after_a_long_outage(server, alone):
    with Workers(server.url, 1) as workers:
        server.redis.config_set("appendfsync", "always")
        workers.processes()[0].suspend()
        alone.push([{"text": "a", "label": "x"}])
        claim(alone, "silent")  # The real worker then holds the next batch, waiting for its turn.
        workers.processes()[0].resume()
        alone.push([{"text": "b", "label": "x"}])
        wait_until(lambda: server.redis.hlen(keys.leases()) == 2)
        server.kill()
        time.sleep(23)  # longer than the worker retries a command and then its goodbye
        server.start()
        assert drained(alone, 20).stats().texts == 2


def test_a_text_that_fails_takes_no_other_with_it(alone, faulty, tmp_path):
    (tmp_path / "poison").touch()
    texts, labels = generated(100)
    texts[37] = "private POISON"
    with pytest.raises(nbstream.RowError, match="row 37: ValueError") as caught:
        alone.learn(texts, labels)
    assert caught.value.result.learned == 99
    with pytest.raises(nbstream.RowError, match="row 37") as caught:
        alone.classify(texts)
    assert caught.value.result.labels == [*labels[:37], None, *labels[38:]]
    assert [(row.action, row.text) for row in alone.failed()] == [
        ("learn", texts[37]),
        ("classify", texts[37]),
    ]

    (tmp_path / "poison").unlink()
    cli = Command("--redis", alone.link.url)
    assert len(cli.lines("failed")) == cli.json("stats")["failed"] == 2
    cli("failed", "--retry")
    assert (drained(alone).stats().texts, alone.failed(), len(list(alone.results()))) == (
        100,
        [],
        1,
    )
    log = (tmp_path / "log").read_text()
    assert "ValueError" in log
    assert "private" not in log


def test_a_text_that_kills_workers_is_set_aside(alone, faulty, tmp_path):
    (tmp_path / "poison").touch()
    with pytest.raises(nbstream.RowError, match="row 2: workers kept dying") as caught:
        alone.learn(["a", "b", "FATAL", "c"], ["x", "y", "x", "y"])
    assert caught.value.result.learned == 3
    assert alone.check().ok


def test_a_learn_killed_halfway_and_run_again(server, alone, tmp_path):
    texts, labels = generated(100_000)
    path, cli = tmp_path / "rows.txt", Command("--redis", server.url)
    path.write_text(
        "".join(f"{label}\t{text}\n" for text, label in zip(texts, labels, strict=True))
    )
    with Workers(server.url, 2):
        with cli.start("learn", path) as learning:
            wait_until(lambda: alone.stats().texts)
            learning.kill()
        report = cli.json("learn", path)
    assert 0 < report["duplicates"] < 100_000
    assert stored_counts(alone) == reference_counts(zip(texts, labels, strict=True))


@pytest.mark.parametrize("signal", [2, 15])
def test_a_signal_finishes_the_batch_in_hand(server, alone, signal):
    texts, labels = generated(20_000)
    with Workers(server.url, 2) as workers:
        children = workers.processes()
        alone.push(
            {"text": text, "label": label} for text, label in zip(texts, labels, strict=True)
        )
        first = server.redis.zrange(keys.open_batches("default", "learn"), 0, 0)[0].decode()
        wait_until(
            lambda: (
                server.redis.hget(keys.batch(first), "worker")
                or not server.redis.exists(keys.batch(first))
            )
        )
        workers.supervisor.send_signal(signal)
        assert workers.supervisor.wait(60) == 0
    assert not any(child.is_running() for child in children)
    assert not server.redis.exists(keys.batch(first), keys.leases(), keys.workers(), "rq:workers")
    assert alone.check().ok


def test_a_burst_worker_ends_when_all_is_done(server, alone):
    alone.push([{"text": "a", "label": "x"}])
    server.redis.rpush(keys.inbox("default"), '{"text": "b", "label": "y"}')
    server.redis.delete(keys.rq_queue("learn"))  # a lost job
    Command("--redis", server.url)("worker", "--burst", "-n", 2)
    assert alone.stats().labels == {"x": 1, "y": 1}


def test_foreign_jobs_run_nothing(server, alone, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    name = keys.rq_queue_name("learn")
    queue = Queue(name, connection=server.redis, serializer=JSONSerializer)
    Queue(name, connection=server.redis).enqueue(os.mkdir, str(tmp_path / "ran"))
    queue.enqueue("os.mkdir", str(tmp_path / "ran"))
    (tmp_path / "callback.py").write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})")
    queue.enqueue(
        keys.rq_function("learn"),
        on_success=Callback("callback.run"),
        on_failure=Callback("callback.run"),
    )
    server.redis.hset(
        queue.enqueue("x.y").key,
        mapping={"data": pickle.dumps(Payload()), "meta": pickle.dumps(Payload())},
    )
    server.redis.hset(queue.enqueue("x.y").key, "status", "nonsense")
    with Workers(server.url, 1, env=os.environ | {"PYTHONPATH": str(tmp_path)}):
        assert alone.learn(*PHONES).learned == 2
        wait_until(lambda: queue.failed_job_registry.count == 4)
    assert not (tmp_path / "ran").exists()


def test_a_model_of_a_later_release_is_refused_by_name(nb):
    nb.create()
    redis = raw(nb)
    state = keys.state(redis.hget(keys.models(), nb.model).decode())
    redis.hset(
        state, "record", json.dumps(json.loads(redis.hget(state, "record")) | {"format": 99})
    )
    with pytest.raises(nbstream.ModelError, match=f"model '{nb.model}' has format 99"):
        nb.classify(["a"])
    with pytest.raises(nbstream.ModelError, match="upgrade nbstream"):
        nb.using(nb.model).stats()


def test_dropping_a_model_ends_the_wait_for_it(alone):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(alone.learn, *PHONES)
        wait_until(lambda: alone.stats().queued)
        alone.drop()
        with pytest.raises(nbstream.ModelError, match="was dropped"):
            waiting.result()


def test_a_batch_of_a_later_release_is_left_for_a_worker_that_knows_it(server, alone):
    batch = submit(alone, [make_row("a", "x")])
    server.redis.hset(keys.batch(batch), "format", 99)
    with Workers(server.url, 1):
        wait_until(lambda: server.redis.exists(keys.refusal("default")))
        assert alone.using("other").learn(*PHONES).learned == 2
    assert (alone.stats().queued, alone.failed()) == (1, [])
    server.redis.hset(keys.batch(batch), "format", FORMAT_VERSION)
    with Workers(server.url, 1):
        assert drained(alone).stats().texts == 1


@pytest.mark.parametrize("label", ["x", None])
def test_every_row_of_a_damaged_batch_is_accounted_for(server, alone, label):
    alone.push([{"text": f"text {number}", "label": label} for number in range(50)])
    server.redis.set(server.redis.keys(keys.batch_rows("*"))[0], "damaged")
    with Workers(server.url, 1):
        assert len({row.number for row in drained(alone).failed()}) == 50


@pytest.mark.parametrize("how", ["in a loop", "stopped"])
def test_a_worker_that_makes_no_progress_is_replaced(alone, faulty, tmp_path, how):
    [stuck] = faulty.processes()
    (tmp_path / "hang").touch() if how == "in a loop" else stuck.suspend()
    assert alone.learn(*PHONES).learned == 2
    assert not stuck.is_running()
    assert "made no progress" in (tmp_path / "log").read_text()


def test_callers_are_told_why_workers_die_loading_a_replica(server, faulty, tmp_path):
    (tmp_path / "too large").touch()
    with nbstream.connect(server.url, timeout=3) as nb:
        with pytest.raises(
            nbstream.UnavailableError, match=r"keep dying on model 'default'.*lack of memory"
        ):
            nb.learn(*PHONES)
        (tmp_path / "too large").unlink()
        assert (drained(nb).stats().texts, nb.failed()) == (2, [])


def test_callers_are_told_why_workers_cannot_start(server, tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError('no compiler here')")
    workers = Workers(server.url, 1, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    try:
        with (
            nbstream.connect(server.url, timeout=5) as nb,
            pytest.raises(nbstream.UnavailableError, match=r"could not start.*no compiler here"),
        ):
            nb.learn(*PHONES)
    finally:
        workers.__exit__()


def test_a_write_that_redis_refuses_fails_no_row_and_is_logged_with_its_reason(
    server, alone, faulty, tmp_path
):
    alone.push(
        {"text": f"private {text}", "label": label}
        for text, label in zip(*generated(20_000), strict=True)
    )
    wait_until(lambda: server.redis.hlen(keys.leases()))
    server.redis.config_set("min-replicas-to-write", 1)
    wait_until(lambda: "NOREPLICAS" in (tmp_path / "log").read_text())
    server.redis.config_set("min-replicas-to-write", 0)
    assert (drained(alone).stats().texts, alone.failed()) == (20_000, [])
    assert "private" not in (tmp_path / "log").read_text()


def test_a_dead_worker_is_buried_though_redis_clock_has_stepped_back(server, alone):
    alone.push([{"text": "a", "label": "x"}])
    claim(alone, "dead")
    server.redis.zadd(keys.workers(), {"dead": time.time() + 3600})
    assert alone.stats().workers == 0
    with Workers(server.url, 1):
        assert drained(alone, 20).stats().texts == 1
