"""Real failovers in mid-stream. NBSTREAM_FULL_FAULT_RUN=1 does twenty of each kind."""

import os
import time
from contextlib import ExitStack, suppress
from threading import Event, Thread

import pytest
import redis

import nbstream
from benchmarks.harness import Server, Workers, wait_until
from nbstream.embedded.server import find_program
from tests.proxy import LossyProxy
from tests.support import PHONES, claim, generated, reference_counts, stored_counts

FAILOVERS = 20 if os.environ.get("NBSTREAM_FULL_FAULT_RUN") else 2
ROWS_AT_ONCE = 200


class Stream(Thread):
    """Learns and classifies without a pause, and sends a part again if Redis lost it."""

    def __init__(self, client):
        super().__init__(daemon=True)
        self.client, self.parts, self.done_at, self.ended = client, [], [], Event()

    def run(self):
        while not self.ended.wait(0.02):
            self.parts.append(part := generated(ROWS_AT_ONCE, len(self.parts)))
            while True:
                with suppress(nbstream.ModelError):
                    self.client.learn(*part)
                    self.client.classify(part[0], part[0])
                    break
            self.done_at.append(time.monotonic())

    def await_parts(self, count=3):
        goal = len(self.done_at) + count
        wait_until(lambda: len(self.done_at) >= goal or not self.is_alive(), 40)
        assert self.is_alive()

    def assert_exact(self):
        self.ended.set()
        self.join()
        assert len(self.done_at) == len(self.parts)
        pauses = sorted(b - a for a, b in zip(self.done_at, self.done_at[1:], strict=False))
        print(f"The longest pauses, in seconds: {[round(pause, 1) for pause in pauses[-5:]]}")
        assert self.client.check().ok
        texts, labels = (
            [value for part in side for value in part] for side in zip(*self.parts, strict=True)
        )
        self.client.learn(texts, labels)
        assert stored_counts(self.client) == reference_counts(zip(texts, labels, strict=True))
        assert self.client.failed() == []


def in_step(replica):
    with suppress(redis.ConnectionError):
        return replica.redis.info("replication").get("master_link_status") == "up"
    return False


@pytest.fixture
def pair(tmp_path):
    options = "--repl-diskless-sync-delay", "0"
    with (
        Server(tmp_path / "a", *options, program=find_program()) as primary,
        Server(tmp_path / "b", *options, program=find_program()) as replica,
    ):
        replica.redis.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: in_step(replica))
        yield primary, replica


@pytest.mark.timeout(1800)
def test_failovers_behind_a_moving_address(pair):
    primary, replica = pair
    with (
        LossyProxy(primary.port, 0) as address,
        Workers(address.url, 2) as workers,
        nbstream.connect(address.url) as nb,
    ):
        stream, processes = Stream(nb), workers.processes()
        stream.start()
        for number in range(FAILOVERS):
            stream.await_parts()
            if number % 2:
                replica.redis.replicaof("no", "one")  # It lags from here on, and the rest is lost.
                time.sleep(0.3)
                primary.kill()
                address.port = replica.port
                primary.start()
                primary.redis.replicaof("127.0.0.1", replica.port)
            else:
                primary.redis.execute_command("FAILOVER")
                wait_until(lambda: replica.redis.role()[0] == b"master")  # noqa: B023
                address.port = replica.port
            primary, replica = replica, primary
            stream.await_parts()
            wait_until(lambda: in_step(replica))  # noqa: B023
        stream.assert_exact()
        assert workers.processes() == processes


@pytest.mark.timeout(1800)
def test_failovers_through_sentinel(pair, tmp_path):
    primary = pair[0]
    with ExitStack() as stack:
        sentinels = []
        for number in range(3):
            (settings := tmp_path / f"sentinel{number}.conf").write_text(
                f"sentinel monitor main 127.0.0.1 {primary.port} 2\n"
                # Sentinel pings once a second, so with less than this it takes a new primary for dead.
                "sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 3000\n"
            )
            sentinels.append(
                stack.enter_context(
                    Server(tmp_path / f"s{number}", sentinel=settings, program=find_program())
                )
            )
        url = f"redis+sentinel://{','.join(f'127.0.0.1:{each.port}' for each in sentinels)}/main/0"
        workers = stack.enter_context(Workers(url, 2, listed_on=primary.url))
        # Sentinel's election takes several rounds if its votes split.
        client = stack.enter_context(nbstream.connect(url, timeout=30))
        stream, processes = Stream(client), workers.processes()
        stream.start()

        def named():
            """The server that every Sentinel takes for the primary, if they agree."""
            views = [each.redis.sentinel_master("main") for each in sentinels]
            agreed = {(main["port"], main["flags"], main["num-other-sentinels"]) for main in views}
            return next((own for own in pair if agreed == {(own.port, "master", 2)}), None)

        def settled():
            """The same, once the other server follows it. Only Sentinel changes their roles."""
            links = [
                [
                    (own["flags"], own["master-link-status"])
                    for own in each.redis.sentinel_slaves("main")
                ]
                for each in sentinels
            ]
            return links == [[("slave", "ok")]] * 3 and sum(map(in_step, pair)) == 1 and named()

        def has_begun_failover():
            """Sentinel refuses while what it knows of the replica is out of date."""
            with suppress(redis.ResponseError):
                return sentinels[0].redis.sentinel_failover("main")

        for number in range(FAILOVERS):
            primary = wait_until(settled)
            if number % 2:
                primary.kill()
            else:
                wait_until(has_begun_failover)
            wait_until(lambda: named() not in (None, primary))  # noqa: B023
            stream.await_parts(20)
            if number % 2:
                primary.start()
        wait_until(settled)
        stream.assert_exact()
        assert workers.processes() == processes


def test_a_lease_that_a_failover_gave_back_to_an_idle_worker_is_redone(server, alone):
    with Workers(server.url, 1) as workers:
        [worker] = workers.processes()
        worker.suspend()
        alone.push([{"text": "a", "label": "x"}])
        claim(alone, worker.cmdline()[-1])
        server.redis.delete("rq:queue:nbstream-learn")
        worker.resume()
        assert alone.learn(*PHONES).learned == 2
    assert alone.stats().texts == 3
