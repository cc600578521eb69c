"""The jobs are real RQ jobs, and RQ's own tools work on them."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest
from rq import Queue, Worker
from rq.command import send_shutdown_command
from rq.serializers import JSONSerializer

import nbstream
from benchmarks.harness import Workers, free_port, listens, wait_until
from nbstream.store import keys
from nbstream.worker import jobs
from tests.support import PHONES, Command, drained, generated, reference_counts, stored_counts

PROGRAMS = Path(sys.executable).parent
STOCK_WORKER = "worker --serializer json --worker-class rq.worker.SimpleWorker"
STOCK_WORKER += " nbstream-classify nbstream-learn"


def queue_of(server, name):
    return Queue(keys.rq_queue_name(name), server.redis, serializer=JSONSerializer)


def rq(server, command, **options):
    return subprocess.check_output(
        [PROGRAMS / "rq", *command.split(), "-u", server.url], text=True, **options
    )


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_a_job_is_seen_enqueued_started_and_finished(server, alone):
    texts, labels = generated(20_000)
    alone.push([{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)])
    queue = queue_of(server, "learn")
    [job] = queue.jobs
    assert (job.func, job.get_status()) == (jobs.learn, "queued")
    assert abs((datetime.now(UTC) - job.enqueued_at).total_seconds()) < 10
    with Workers(server.url, 1):
        wait_until(lambda: job.id in queue.started_job_registry.get_job_ids())
        assert job.get_status() == "started"
        wait_until(lambda: job.get_status() == "finished")
        assert alone.stats().texts > 0
    assert job.id in queue.finished_job_registry.get_job_ids()
    assert job.return_value() >= 1


def test_the_job_of_a_killed_worker_is_seen_to_fail(server, alone):
    alone.push(
        {"text": text, "label": label} for text, label in zip(*generated(20_000), strict=True)
    )
    queue = queue_of(server, "learn")
    [job] = queue.jobs
    with Workers(server.url, 1) as workers:
        wait_until(lambda: job.get_status() == "started")
        workers.processes()[0].kill()
        wait_until(lambda: job.id in queue.failed_job_registry.get_job_ids(), 45)
        assert drained(alone).stats().texts == 20_000


def test_rqs_own_worker_serves_models(server, alone):
    texts, labels = generated(20_000)
    command = PROGRAMS / "rq", *STOCK_WORKER.split(), "-u", server.url
    with running(*command), running(*command) as second:
        alone.learn(texts[:10_000], labels[:10_000])
        alone.push(
            [{"text": t, "label": x} for t, x in zip(texts[10_000:], labels[10_000:], strict=True)]
        )
        time.sleep(0.2)
        second.kill()
        server.redis.rpush(keys.inbox("default"), '{"id": "q", "text": "reda redb"}')
        assert [(p.id, p.label) for p in drained(alone).results()] == [("q", "red")]
        assert alone.classify(texts).labels == labels
    assert stored_counts(alone) == reference_counts(zip(texts, labels, strict=True))


def test_the_shutdown_command_ends_a_worker_for_good(server):
    with Workers(server.url, 2) as workers:
        first, second = (worker.name for worker in Worker.all(server.redis))
        send_shutdown_command(server.redis, first)
        wait_until(lambda: len(workers.processes()) == 1, 10)
        assert "1 workers, 2 queues" in rq(server, "info nbstream-learn nbstream-classify")
        send_shutdown_command(server.redis, second)
        assert workers.supervisor.wait(10) == 0


def test_suspended_workers_are_named_within_the_timeout(server):
    with Workers(server.url, 1), nbstream.connect(server.url, timeout=2) as nb:
        nb.learn(*PHONES)
        rq(server, "suspend")
        started = time.monotonic()
        with pytest.raises(nbstream.UnavailableError, match=r"suspended.*`rq resume`"):
            nb.learn(["a"], ["good"])
        assert time.monotonic() - started < 10
        assert nb.stats().texts == 2
        rq(server, "resume")
        assert drained(nb).stats().texts == 3


def test_a_key_prefix(server):
    environment, cli = os.environ | {"RQ_KEY_PREFIX": "app:{rq}"}, Command("--redis", server.url)
    with cli.start("worker", env=environment, stderr=subprocess.DEVNULL) as worker:
        try:
            assert cli.json("learn", "-", stdin="x\ta\ny\tb\n", env=environment)["learned"] == 2
            assert re.search("1 workers", rq(server, "info", env=environment))
        finally:
            worker.terminate()
    assert server.redis.keys("rq:*") == []


def test_rq_dashboard_shows_the_queues_jobs_and_workers(server, alone):
    alone.push([{"text": "a", "label": "x"}])
    port = free_port()
    with running(
        PROGRAMS / "rq-dashboard", "-b", "127.0.0.1", "-p", str(port), "-u", server.url, "--json"
    ):
        wait_until(lambda: listens(port))

        def shown(path):
            return (
                httpx.get(f"http://127.0.0.1:{port}/0/data/{path}.json").raise_for_status().json()
            )

        [job] = shown("jobs/nbstream-learn/queued/8/asc/1")["jobs"]
        assert job["description"] == "nbstream.worker.jobs.learn()"
        with Workers(server.url, 1):
            wait_until(lambda: shown("jobs/nbstream-learn/finished/8/asc/1")["jobs"], 20)
            assert shown(f"job/{job['id']}")["status"] == "finished"
            assert len(shown("workers")["workers"]) == 1
