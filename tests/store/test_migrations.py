"""What earlier releases stored. `fixtures/write_busy_folder.py` wrote `busy-N` in format N."""

import json
import shutil

import pytest

import nbstream
from benchmarks.harness import Server, Workers
from nbstream.embedded.server import find_program
from nbstream.store import ledger
from tests.support import (
    FIXTURES,
    claim,
    drained,
    learn_here,
    model_of,
    replica_of,
    stored_counts,
    stored_ledger,
)

KANNADA = "ಕನ್ನಡ\u0cf3"


@pytest.fixture
def old_server(tmp_path):
    shutil.copytree(FIXTURES / "busy-1/redis", tmp_path / "old")
    with Server(tmp_path / "old", program=find_program()) as server:
        yield server


def assert_whole(nb):
    assert [(p.id, p.label, p.meta) for p in drained(nb).results()] == [
        ("unread", "blue", [1]),
        ("pushed", "green", None),
    ]
    assert nb.check().ok
    assert not model_of(nb).is_outdated
    assert stored_counts(nb)["red"][KANNADA] == 1
    assert stored_counts(nb)["blue"]["云端慢跑"] == 1
    texts = stored_ledger(nb)
    assert texts.keys() == {
        *map(str, range(1, 60)),
        "kannada",
        "chinese",
        "answered",
        "new",
        "queued",
        "inbox",
    }
    assert texts["queued"] == ("reda two", "red")
    assert [row.id for row in nb.failed()] == ["unknown"]
    assert "waits" in [item.id for item in nb.review(200)]
    assert nb.learn([None], ["red"], ["waits"]).learned == 1
    assert nb.stats().feedback.n == 3
    assert nb.using("second").classify(["yes"]).labels == ["y"]
    assert nb.using("second").check().ok


@pytest.mark.parametrize("version", [1, 2])
def test_a_data_folder_of_each_format_opens_whole(tmp_path, version):
    shutil.copytree(FIXTURES / f"busy-{version}", tmp_path / "old")
    with nbstream.connect(data_dir=tmp_path / "old") as nb:
        assert_whole(nb)


def test_a_redis_of_format_1_is_upgraded_by_its_first_worker(old_server):
    with Workers(old_server.url, 2), nbstream.connect(old_server.url) as nb:
        assert_whole(nb)


def test_the_rolling_figures_of_format_1_are_kept(old_server):
    before = json.loads((FIXTURES / "busy-1.json").read_text())
    with nbstream.connect(old_server.url) as nb:
        after = nb.stats().model_dump()
    assert after["holdout"] == before["holdout"]
    assert len(before["history"]) > 40
    assert after["history"] == before["history"]


def test_a_text_can_be_forgotten_while_its_old_counts_wait_for_the_rebuild(old_server):
    with nbstream.connect(old_server.url) as nb:
        nb.push([{"id": "kannada", "forget": True}])
        old = model_of(nb)
        with ledger.paused(nb.link.connection, old):
            assert nb.stats().rebuilding
        learn_here(claim(nb), replica_of(nb))
        assert model_of(nb) == old
        with Workers(old_server.url, 1):
            assert nb.check().ok
            assert "kannada" not in stored_ledger(drained(nb))
        assert [row.id for row in nb.failed()] == ["unknown"]


def test_an_older_folder_of_format_1_opens_whole(tmp_path):
    shutil.copytree(FIXTURES / "stored-1", tmp_path / "old")
    with nbstream.connect(data_dir=tmp_path / "old") as nb:
        assert nb.check().ok
        stats = nb.stats()
        assert (stats.texts, stats.failed, stats.unread, stats.remembered) == (60, 1, 1, 1)
        assert stats.holdout.n > 0
        assert nb.classify(["terrible service", "非常满意"]).labels == ["negative", "positive"]
        assert [prediction.id for prediction in nb.results()] == ["late"]
        assert [row.id for row in nb.failed()] == ["unknown"]
        assert nb.learn([None], ["positive"], ["late"]).learned == 1
        assert nb.forget(["0"]).forgotten == 1
        assert nb.check().ok


def test_exports_of_version_1_open(nb):
    assert nb.import_file(FIXTURES / "export-1.jsonl.gz") == 60
    assert nb.settings().stopwords == ("的",)
    assert nb.classify(["terrible service", "非常满意"]).labels == ["negative", "positive"]
    busy = nb.using("busy")
    assert busy.import_file(FIXTURES / "busy-1.jsonl.gz") == 63
    assert stored_counts(busy)["blue"]["云端慢跑"] == 1


def test_an_export_of_version_2_opens(nb):
    assert nb.import_file(FIXTURES / "busy-2.jsonl.gz") == 63
    assert stored_counts(nb)["blue"]["云端慢跑"] == 1
