"""The Python API, with the faults that users of similar tools have reported."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbstream
from benchmarks.harness import Workers, wait_until
from nbstream.client import columns
from nbstream.core.observer import Observer
from tests.support import (
    PHONES,
    generated,
    holds,
    raw,
    stored_counts,
    stored_ledger,
)


def test_the_report_and_predictions(nb):
    report = nb.learn(
        ["a b", "a b", "a b", "c", "d", " ", "e"],
        ["x", "x", "y", "x", "x", "x", None],
        [1, 1, 1, 2, 2, 3, 4],
    )
    assert dict(report) == {
        "learned": 2,
        "relabelled": 1,
        "replaced": 1,
        "duplicates": 1,
        "skipped": 2,
    }
    out = nb.classify(["a", "", "d"], ids=["p", None, 7])
    assert (out.labels, out.classes, out.matrix.shape) == (["y", None, "x"], ["x", "y"], (3, 2))
    assert [prediction.id for prediction in out] == ["p", None, "7"]
    assert out[0].confidence == out[0].probabilities["y"] == pytest.approx(out.matrix[0, 1])
    assert out[-2].to_dict() == {
        "id": None,
        "label": None,
        "confidence": None,
        "probabilities": {},
        "reason": "the text has no words",
    }
    assert len(nb.classify([])) == 0
    assert pd.DataFrame(out).set_index("id").label["7"] == "x"


@pytest.mark.parametrize("labels", [("x", "y"), ('say "hi"', "a\\b"), ("_0", "好")])
def test_predictions_are_written_alike_whatever_their_labels(nb, labels):
    nb.learn(["a", "b"], labels)
    out = nb.classify(["a", "", "b \0 c \ud83d"])
    assert json.loads(msgspec.json.encode(out.to_encode())) == [each.to_dict() for each in out]
    assert out.labels == [labels[0], None, labels[1]]


def test_numpy_strings_can_wait_in_a_file(nb, monkeypatch):
    monkeypatch.setattr("nbstream.client.spool._RUN_BYTES", 5000)
    texts, labels = generated(100)
    assert nb.learn(list(np.array(texts)), list(np.array(labels))).learned == 100


def test_a_large_answer_comes_whole_and_leaves_nothing_behind(nb):
    texts, labels = generated(3000, labels=[f"l{number}" for number in range(40)])
    nb.learn(texts, labels)
    out = nb.classify(texts)
    assert out.labels == labels
    assert out.matrix[-10:] == pytest.approx(nb.classify(texts[-10:]).matrix, abs=1e-5)
    assert raw(nb).keys("nbstream:batch:*:matrix:*") == []


def test_rows_that_redis_loses_before_they_are_accepted_are_sent_again(nb, monkeypatch):
    monkeypatch.setattr(raw(nb), "set", lambda *_, **__: True)
    assert nb.learn(*generated(3000)).learned == 3000


def test_large_metas_make_small_batches(alone):
    alone.push([{"text": "a", "meta": "m" * 90_000}] * 100)
    redis = raw(alone)
    assert max(map(redis.strlen, redis.keys("nbstream:batch:*:rows"))) < 1_200_000


def test_too_few_labels_give_a_reason(nb):
    assert "learned nothing" in nb.classify(["hello"])[0].reason
    assert nb.models() == []
    nb.learn(["hello"], ["x"])
    assert nb.classify(["hello"]).labels == [None]
    assert "fewer than two labels" in nb.classify(["hello"])[0].reason


def test_any_iterable_works(nb):
    frame = pd.DataFrame(
        {"text": ["good", "bad", None, "fine"], "label": [1, 0, 1, None]}, index=[9, 8, 7, 6]
    )
    assert dict(nb.learn(frame.text, frame.label, frame.index))["skipped"] == 2
    assert nb.learn((t for t in ["nice"]), np.array([1])).learned == 1
    assert nb.stats().labels == {"0": 1, "1": 2}
    for texts in (
        pd.Series(["bad", None], dtype="string"),
        np.array(["bad", ""]),
        iter(["bad", float("nan")]),
    ):
        assert nb.classify(texts).labels == ["0", None]
    assert nb.classify("good").labels == nb.classify(["good\ud83d"]).labels == ["1"]
    with pytest.raises(nbstream.InputError, match="one column"):
        nb.classify(frame)


def test_labels_are_trimmed_and_matched_without_case(nb):
    nb.learn(["a", "b", "c", "d"], [" Spam ", "SPAM", 1.0, "1"])
    nb.learn(["e"], ["spam"])
    assert nb.stats().labels == {"1": 2, "Spam": 3}


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (["a", "b"], ["x"], "differ in length"),
        (["a", "b"], ["x", ["y", "z"]], "row 1: the row has 2 labels"),
        (["a", "b" * 1_000_001], ["x", "y"], "row 1: the text has 1,000,001 characters"),
        (["a"] * 1001, range(1001), "is the label column the right one"),
        (["x"], ["a long text " * 30], "is the label column the right one"),
    ],
)
def test_a_list_with_a_bad_row_is_refused_whole(nb, texts, labels, message):
    with pytest.raises(nbstream.InputError, match=message):
        nb.learn(texts, labels)
    assert nb.models() == []


def test_a_closed_set_of_labels(nb):
    nb.create(labels=["Spam", "Ham"])
    with pytest.raises(
        nbstream.RowError, match="row 1: the model takes only the labels Spam, Ham"
    ) as caught:
        nb.learn(iter("abc"), ["spam", "eggs", "ham"])
    assert caught.value.result.learned == 2
    assert nb.stats().labels == {"Ham": 1, "Spam": 1}


def test_relabelling_and_forgetting_leave_no_trace(nb):
    nb.learn(*PHONES)
    before, answer = stored_counts(nb), nb.classify(["love this offer"])[0]
    for label in ("spam", "ham", "ham"):
        nb.learn(["this unrepeatable offer"], [label], [7])
    nb.classify(["another unrepeatable one"], [7])
    assert dict(nb.forget([7, 7])) == {"forgotten": 1, "unknown": 1}
    assert stored_counts(nb) == before
    assert nb.stats().labels == {"bad": 1, "good": 1}
    assert nb.classify(["love this offer"])[0] == answer
    wait_until(lambda: not holds(raw(nb), "unrepeatable"), 5)


def test_a_confident_mistake_is_corrected_and_both_ids_count(nb):
    nb.learn(*generated(300))
    assert nb.classify(["reda redb redc redd"], ["a"])[0].confidence > 0.99
    assert nb.learn([None, "reda redb redc redd"], ["blue", "blue"], ["a", "b"]).learned == 2
    assert stored_counts(nb)["blue"]["reda"] == 2


def test_a_new_label_is_predicted_at_once(nb):
    nb.learn(*generated(10_000, labels=("red", "green")))
    for number in range(6):
        nb.learn([f"zebra{number} {word} okapi{number}" for word in "abc"], [f"new{number}"] * 3)
        assert nb.classify([f"zebra{number} b okapi{number}"]).labels == [f"new{number}"]


def test_classifying_and_a_new_worker_change_nothing(server, alone):
    texts = generated(200, seed=1)[0]
    with Workers(server.url, 1):
        alone.learn(*generated(2000))
        counts, first = stored_counts(alone), alone.classify(texts).matrix
    with Workers(server.url, 2):
        assert all((alone.classify(texts).matrix == first).all() for _ in range(5))
    assert stored_counts(alone) == counts


def test_odd_names_are_plain_data(nb):
    odd = ["labels", "state", "a:b", "*", "{x}", "nul\0l", "rows", "__proto__", 'é/\\"']
    nb.learn([f"w{n} {name}" for n, name in enumerate(odd)], odd, [*odd[:-2], 2**53, 2**53 + 1])
    assert set(nb.stats().labels) == set(odd)
    assert nb.classify(["w5", "w2"]).labels == ["nul\0l", "a:b"]
    assert stored_ledger(nb).keys() >= {"9007199254740992", "9007199254740993"}
    assert nb.check().ok
    with pytest.raises(nbstream.InputError, match="cannot name a model"):
        nb.using("a:b")


def test_a_dropped_model_leaves_nothing_and_its_successor_starts_afresh(nb):
    neighbour = nb.using(nb.model + "-b")
    neighbour.learn(*PHONES)
    nb.learn(*PHONES)
    nb.push([{"id": 1, "text": "love"}, {"id": 2, "label": "good"}])
    nb.classify(["love"] * 20_000)
    nb.drop()
    assert not list(raw(nb).scan_iter(f"nbstream:model:{nb.model}:*"))
    nb.learn(PHONES[0], PHONES[1][::-1])
    assert set(nb.classify(["love"] * 20_000).labels) == {"bad"}
    assert neighbour.classify(["love"]).labels == ["good"]


def test_create_never_changes_a_model(nb):
    assert nb.create(alpha=2) == nb.create(alpha=2)
    with pytest.raises(nbstream.ModelError, match="other settings"):
        nb.create()


def test_a_client_is_safe_to_share_between_threads(nb):
    nb.learn(*generated(300))

    def work(seed):
        texts, labels = generated(30, seed)
        return nb.learn(texts, labels).learned == 30 and nb.classify(texts).labels == labels

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(1, 25)))


def test_a_slow_generator_is_sent_without_waiting_for_more(nb):
    def rows():
        assert threading.current_thread() is threading.main_thread()
        yield {"text": "first", "label": "x"}
        wait_until(lambda: nb.stats().texts == 1, 10)
        yield {"text": "second", "label": "y"}

    assert nb.push(rows()).learn == 2


def test_producing_loads_none_of_the_workers_dependencies(cluster):
    program = (
        f"import sys, nbstream; nb = nbstream.connect({cluster.url!r}, 'light'); nb.learn('a', 'x');"
        "nb.classify('a'); nb.stats(); nb.drop(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numba", "rjieba", "rq", "fastapi", "nbstream.engine", "nbstream.worker"} & set(
        loaded
    )


values = st.sampled_from(
    ["a", " B ", "", "\ud83d", "x" * 201, 1.0, 7, None, ["a", "b"], np.str_("n")]
)


@given(
    st.lists(
        st.fixed_dictionaries(
            {"text": st.text(max_size=2) | values}, optional={"label": values, "id": values}
        ),
        max_size=3,
    )
)
def test_a_list_gives_the_rows_that_a_generator_does(items):
    def read(kind):
        observer = Observer()
        by_name = [kind([item.get(name) for item in items]) for name in ("text", "label", "id")]
        rows = [
            *columns.canonical_rows(kind(items), observer),
            *columns.labelled_rows(*by_name[:2], observer, by_name[2]),
        ]
        return rows, observer.failures

    assert read(list) == read(iter)


@pytest.mark.parametrize("ids", [None, [1]])
def test_a_mistyped_name_is_told_the_models_that_exist(nb, ids):
    nb.learn(*PHONES)
    reason = nb.using("mistyped").classify(["love"], ids)[0].reason
    assert reason == f"model 'mistyped' has learned nothing yet; models that have: {nb.model!r}"
