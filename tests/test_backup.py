import gzip
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import nbstream
from benchmarks.harness import wait_until
from nbstream.observer import Observer
from tests.support import PHONES, generated, reference_counts, stored_counts, stored_ledger

FIXTURES = Path(__file__).parent / "fixtures"


def test_an_export_taken_while_learning_is_consistent(nb, tmp_path):
    texts, labels = generated(30_000)
    with ThreadPoolExecutor() as pool:
        learning = pool.submit(nb.learn, iter(texts), labels)
        wait_until(lambda: nb.stats().texts > 5000)
        exported = nb.export_file(tmp_path / "model.gz")
        assert nb.check().ok
        learning.result()
    copy = nb.using("copy")
    assert copy.import_file(tmp_path / "model.gz") == exported < 30_000
    assert stored_ledger(copy).items() < stored_ledger(nb).items()
    assert stored_counts(copy) == reference_counts(stored_ledger(copy).values())
    assert (tmp_path / "model.gz").stat().st_mode & 0o077 == 0


def test_importing_into_other_settings_rebuilds(nb, cli, tmp_path):
    texts, labels = generated(200)
    nb.learn(texts, [label.title() for label in labels])
    cli("export", tmp_path / "model.gz")
    rebuilt = nb.using("rebuilt")
    rebuilt.create(algorithm="multinomial", keep_last=50)
    assert rebuilt.import_file(tmp_path / "model.gz") == 50
    assert stored_counts(rebuilt) == reference_counts(
        zip(texts[-50:], labels[-50:], strict=True), "multinomial"
    )
    assert list(rebuilt.stats().labels) == ["Blue", "Green", "Red"]


def test_replacing_texts_must_be_asked_for(nb, cli, tmp_path):
    nb.learn(*PHONES)
    nb.export_file(tmp_path / "model.gz")
    nb.learn(["love love"], ["newer"])
    assert "--replace" in cli("import", tmp_path / "model.gz", code=1).stderr
    cli("import", tmp_path / "model.gz", "--replace")
    assert nb.classify(["love"] * 20_000).classes == ["bad", "good"]


@pytest.mark.parametrize(
    "damage", ["cut", "line lost", "not an export", "later version", "refused label"]
)
def test_a_failed_import_changes_nothing(nb, tmp_path, damage):
    source, path = nb.using("source"), tmp_path / "model.gz"
    source.learn(*generated(500))
    source.export_file(path)
    packed = path.read_bytes()
    plain = gzip.decompress(packed)
    path.write_bytes(
        {
            "cut": packed[:-20],
            "line lost": gzip.compress(b"".join(plain.splitlines(keepends=True)[:-1])),
            "not an export": b"text,label\n",
            "later version": gzip.compress(plain.replace(b'export":1', b'export":2')),
        }.get(damage, packed)
    )
    nb.create(labels=["good", "bad", "red"] if damage == "refused label" else None)
    nb.learn(*PHONES)
    before = stored_ledger(nb), stored_counts(nb)
    with pytest.raises(nbstream.InputError):
        nb.import_file(path, replace=True)
    assert (stored_ledger(nb), stored_counts(nb)) == before
    assert nb.link.connection.hlen("nbstream:models") == 2


def test_an_export_of_version_1_opens(nb):
    assert nb.import_file(FIXTURES / "export-1.jsonl.gz") == 60
    assert nb.settings().stopwords == ("的",)
    assert nb.classify(["terrible service", "非常满意"]).labels == ["negative", "positive"]


def test_a_stored_model_of_format_1_opens_whole(tmp_path):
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


def test_texts_learned_during_an_import_are_not_replaced_unasked(nb):
    class Meanwhile(Observer):
        def on_total(self, _rows):
            nb.learn(*PHONES)

    with pytest.raises(nbstream.ModelError, match="--replace"):
        nb.import_file(FIXTURES / "export-1.jsonl.gz", observer=Meanwhile())
    assert nb.stats().texts == 2


def test_a_model_of_another_tokeniser_can_be_rebuilt(nb, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("nbstream.store.models.TOKENISER_VERSION", 0)
        nb.create()
    with pytest.raises(nbstream.ModelError, match="rebuild"):
        nb.learn(*PHONES)
    nb.export_file(tmp_path / "model.gz")
    nb.import_file(tmp_path / "model.gz")
    assert nb.learn(*PHONES).learned == 2
