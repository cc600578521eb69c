import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

import nbstream
from benchmarks.harness import wait_until
from tests.support import (
    PHONES,
    generated,
    raw,
    reference_counts,
    stored_counts,
    stored_ledger,
)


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
            "later version": gzip.compress(plain.replace(b'export":2', b'export":3')),
        }.get(damage, packed)
    )
    nb.create(labels=["good", "bad", "red"] if damage == "refused label" else None)
    nb.learn(*PHONES)
    before = stored_ledger(nb), stored_counts(nb)
    with pytest.raises(nbstream.InputError):
        nb.import_file(path, replace=True)
    assert (stored_ledger(nb), stored_counts(nb)) == before
    assert raw(nb).hlen("nbstream:models") == 2
