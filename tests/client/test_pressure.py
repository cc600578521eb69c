import itertools
import json

import httpx
import pytest

import nbstream
from benchmarks.harness import Workers, serving
from nbstream.store import keys, limits
from tests.support import (
    PHONES,
    Command,
    drained,
    generated,
)


@pytest.fixture
def hasty(server):
    with nbstream.connect(server.url, timeout=1) as client:
        yield client


def test_no_worker_is_named_with_the_remedy(hasty):
    with pytest.raises(nbstream.UnavailableError, match=r"no worker is running.*`nbstream worker`"):
        hasty.learn(*PHONES)


def test_a_full_queue_stops_a_producer_but_not_a_webhook(server, hasty):
    rows = ({"text": f"{n} " + "x" * 900_000, "label": "a"} for n in range(100))
    with pytest.raises(nbstream.OverloadedError, match=r"MB of texts are queued.*add workers"):
        hasty.push(rows)
    with serving(server.url) as address:
        base = f"{address}/v1/models/default"
        refused = httpx.post(f"{base}/push", json={"items": [{"text": "a", "label": "b"}]})
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        annotation = {"id": 1, "result": [{"value": {"choices": ["b"]}}]}
        event = {
            "action": "ANNOTATION_CREATED",
            "annotation": annotation,
            "task": {"id": 1, "data": {"text": "a"}},
        }
        assert httpx.post(f"{base}/label-studio/webhook", json=event).json()["learn"] == 1


def test_unread_results_stop_only_unlabelled_rows(server, hasty):
    with Workers(server.url, 1):
        hasty.push(["first"])
        server.redis.hincrby(
            keys.activity("default"),
            "results",
            limits.UNREAD_RESULTS * drained(hasty).stats().unread,
        )
        with pytest.raises(nbstream.OverloadedError, match=r"unread.*`nbstream results`"):
            hasty.push([{"text": "second"}, {"text": "a", "label": "x"}])
        hasty.learn(["b"], ["y"])
        assert hasty.classify(["a"]).labels == ["x"]
        assert len(list(hasty.results())) == 1


def test_endless_new_words_into_a_small_redis(server, hasty):
    server.redis.config_set("maxmemory", "24mb")
    with Workers(server.url, 1):
        with pytest.raises(nbstream.OverloadedError, match=r"maxmemory.*--keep-last"):  # noqa: PT012
            for seed in range(100):
                hasty.learn(*generated(2000, seed), range(2000 * seed, 2000 * seed + 2000))
        assert drained(hasty).stats().texts >= 2000 * seed > 0
    server.redis.config_set("maxmemory", "2mb")
    with (
        Command("--redis", server.url).start("worker") as worker,
        nbstream.connect(server.url) as patient,
    ):
        try:
            assert patient.forget(range(100)).forgotten == 100
            assert patient.check().ok
            patient.drop()
        finally:
            worker.terminate()
    assert not server.redis.keys("nbstream:model:*")


def test_keep_last_levels_off(server, alone):
    alone.create(keep_last=3000)
    sizes = []
    with Workers(server.url, 1):
        for seed in range(10):
            alone.learn(*generated(3000, seed))
            own = (
                name for name in server.redis.scan_iter("nbstream:model:*") if b":log" not in name
            )
            sizes.append(sum(server.redis.memory_usage(name, 0) for name in own))
    assert max(sizes[5:]) < 1.2 * max(sizes[1:4])


def test_a_redis_that_evicts_is_refused(server, hasty):
    server.redis.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(nbstream.UnavailableError, match="maxmemory-policy allkeys-lru"):
        hasty.learn(*PHONES)
    assert "maxmemory-policy" in Command("--redis", server.url)("worker", code=1).stderr


def test_an_inbox_that_fills_redis_still_drains(server, alone):
    server.redis.rpush(keys.inbox("default"), *[json.dumps({"text": "x " * 100})] * 60_000)
    server.redis.config_set("maxmemory", server.redis.info("memory")["used_memory"])
    with Workers(server.url, 1):
        assert drained(alone).stats().unread == 60_000


@pytest.mark.parametrize(("labels", "megabytes"), [(2, 25), (20, 25), (1000, 60)])
def test_redis_stays_under_maxmemory(server, labels, megabytes):
    server.redis.config_set("maxmemory", megabytes << 20)
    names = [f"l{number}" for number in range(labels)]
    with Workers(server.url, 2), nbstream.connect(server.url, timeout=2) as nb:
        nb.learn(*generated(3000, labels=names))
        texts = generated(30_000, 1)[0]
        assert len(nb.classify(texts, range(30_000))) == 30_000
        with pytest.raises(nbstream.OverloadedError, match="maxmemory"):  # noqa: PT012
            for seed in range(2, 100):
                nb.learn(*generated(20_000, seed, names)) if labels < 1000 else nb.push(texts)
        with pytest.raises(nbstream.OverloadedError, match="maxmemory"):  # noqa: PT012
            for _ in range(100):
                nb.push([{"id": number, "text": text} for number, text in enumerate(texts)])
        drained(nb)
    assert 0.5 * megabytes < server.redis.info("memory")["used_memory_peak"] / 2**20 < megabytes


def test_a_group_that_nobody_reads_is_named_and_labels_go_on(server, hasty):
    with Workers(server.url, 1):
        hasty.push(["first"])
        list(hasty.results("forgotten"))
        server.redis.hincrby(keys.activity("default"), "results", limits.UNREAD_RESULTS)
        assert hasty.stats().slowest_group == "forgotten"
        rows = [
            {"text": f"text {n}", "label": "x" if n % 1000 == 0 else None} for n in range(30_000)
        ]
        with pytest.raises(
            nbstream.OverloadedError, match=r"by group 'forgotten'.*29,970 texts were not queued"
        ):
            hasty.push(rows)
        assert drained(hasty).stats().texts == 30
        with pytest.raises(nbstream.OverloadedError, match="by group 'forgotten'"):
            hasty.push(itertools.repeat("an endless feed"))
