"""A rebuild, an import and a migration are one mechanism, during which the model goes on serving."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import nbstream
from benchmarks.harness import Workers, wait_until
from nbstream.core.observer import Observer
from nbstream.store import keys, rebuilds
from tests.support import (
    PHONES,
    drained,
    generated,
    holds,
    model_of,
    raw,
    reference_counts,
    stored_counts,
    stored_ledger,
)


def test_named_settings_change_and_all_else_stays(nb, cli):
    nb.create(user_dict=["云端慢跑"], holdout=0.5, han_only=False, keep_last=5000)
    nb.learn(*generated(1000), range(1000))
    nb.classify(["reda", "bluea"], ["waits", "answered"])
    nb.learn([None], ["Blue"], ["answered"])
    nb.push([{"id": "unknown", "label": "red"}, {"id": "unread", "text": "reda"}])
    before, texts = drained(nb).stats(), stored_ledger(nb)
    cli("rebuild", "--algorithm", "multinomial", "--keep-last", "all")
    settings = nb.settings()
    assert (settings.algorithm, settings.keep_last, settings.holdout) == ("multinomial", None, 0.5)
    assert settings.user_dict == (("云端慢跑", None),)
    assert stored_ledger(nb) == texts
    assert stored_counts(nb) == reference_counts(texts.values(), "multinomial")
    changed = {"version", "algorithm", "memory"}
    assert nb.stats().model_dump(exclude=changed) == before.model_dump(exclude=changed)
    assert [prediction.id for prediction in nb.results()] == ["unread"]
    assert nb.learn([None], ["red"], ["waits"]).learned == 1
    assert len(raw(nb).keys(f"nbstream:model:{nb.model}:*:state")) == 1


@pytest.mark.parametrize("how", ["rebuild", "import"])
def test_nothing_is_lost_while_it_runs(server, alone, tmp_path, how):
    texts, labels = generated(30_000)
    expected = dict(zip(map(str, range(30_000)), zip(texts, labels, strict=True), strict=True))
    rng = random.Random(0)
    with Workers(server.url, 2) as workers, ThreadPoolExecutor() as pool:
        alone.learn(texts, labels, range(30_000))
        alone.export_file(tmp_path / "model.gz")
        if how == "rebuild":
            running = pool.submit(alone.rebuild, alpha=2)
        else:
            running = pool.submit(alone.import_file, tmp_path / "model.gz", replace=True)
        wait_until(lambda: alone.stats().rebuilding)
        rounds = 0
        while not running.done():
            gone, changed = rng.sample(sorted(expected), 2)
            alone.forget([gone])
            alone.learn([None, f"new{rounds}"], ["pink", "red"], [changed, f"new{rounds}"])
            assert alone.classify(["reda redb"]).labels == ["red"]
            del expected[gone]
            expected |= {
                changed: (expected[changed][0], "pink"),
                f"new{rounds}": (f"new{rounds}", "red"),
            }
            if (rounds := rounds + 1) == 2:
                workers.processes()[0].kill()
        running.result()
    assert rounds > 2
    assert stored_ledger(alone) == expected
    assert stored_counts(alone) == reference_counts(expected.values())


def test_it_goes_on_after_redis_restarts_and_its_caller_has_gone(server, alone):
    texts, labels = generated(30_000)
    with Workers(server.url, 1):
        alone.learn(texts, labels)
        server.redis.config_set("appendfsync", "always")
        rebuilds.begin(
            alone.link.connection, model_of(alone), nbstream.Settings(algorithm="complement"), {}
        )
        wait_until(lambda: rebuilds.current(alone.link.connection, "default").cursor.fields > 1000)
        server.kill()
        server.start()
        wait_until(lambda: not alone.stats().rebuilding)
    assert stored_counts(alone) == reference_counts(zip(texts, labels, strict=True), "complement")


def test_a_smaller_keep_last_keeps_the_latest(nb):
    texts, labels = generated(3000)
    nb.learn(texts, labels)
    nb.rebuild(keep_last=100)
    assert sorted(text for text, _ in stored_ledger(nb).values()) == sorted(texts[-100:])
    assert nb.check().ok


def test_settings_that_refuse_a_label_change_nothing(nb):
    nb.learn(*PHONES)
    with pytest.raises(nbstream.InputError, match="label 'bad'"):
        nb.rebuild(labels=["good", "fine"])

    class Meanwhile(Observer):
        def on_total(self, _rows):
            nb.learn(["a"], ["third"])

    nb.learn(*generated(20_000, labels=["good", "bad"]))
    with pytest.raises(nbstream.ModelError, match=r"unchanged.*label 'third'"):
        nb.rebuild(Meanwhile(), labels=["good", "bad"])
    assert (nb.settings().labels, nb.stats().texts, nb.stats().rebuilding) == (None, 20_003, False)
    assert len(raw(nb).keys(f"nbstream:model:{nb.model}:*:state")) == 1


def test_a_count_that_would_go_below_zero_is_an_error_that_a_rebuild_mends(server, alone):
    with Workers(server.url, 1):
        alone.learn(*PHONES, ids=[1, 2])
        server.redis.hdel(alone.inspect().keys["good"], "love")
    with Workers(server.url, 1):
        with pytest.raises(nbstream.RowError, match=r"below zero.*nbstream rebuild"):
            alone.forget([1])
        alone.rebuild()
        assert alone.forget([1]).forgotten == 1
        assert alone.check().ok


def test_an_import_keeps_which_labels_were_chosen(nb, tmp_path):
    nb.learn(*generated(200))
    nb.classify(["reda one"], ["late"])
    nb.learn([None], ["red"], ["late"])
    nb.export_file(tmp_path / "model.gz")
    copy = nb.using("copy")
    copy.import_file(tmp_path / "model.gz")
    assert raw(nb).zcard(keys.latest(model_of(copy).generation)) == 200
    assert copy.stats().feedback == nb.stats().feedback


def test_forget_reaches_an_import_that_was_cut_off_and_the_rest_is_swept(nb, tmp_path, monkeypatch):
    source = nb.using("source")
    source.learn(["firstsecret", "secondsecret"], ["x", "y"], [1, 2])
    source.export_file(tmp_path / "model.gz")
    source.drop()
    stage = rebuilds.stage

    def killed(*arguments):
        stage(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(rebuilds, "stage", killed)
        patch.setattr(rebuilds, "abandon", lambda *_: None)
        with pytest.raises(SystemExit):
            nb.import_file(tmp_path / "model.gz")
    nb.forget([1])
    assert not holds(raw(nb), "firstsecret")
    assert holds(raw(nb), "secondsecret")
    raw(nb).hset(keys.rebuild(nb.model), "deadline", 0)
    raw(nb).zadd(keys.expiries(), {nb.model: 0})
    wait_until(lambda: not holds(raw(nb), "secondsecret"), 5)
