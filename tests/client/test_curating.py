"""Where labels came from, and taking them back."""

import time

import httpx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.harness import wait_until
from benchmarks.moderation import planted_found
from nbstream import InputError, RowError, text_id
from tests.support import (
    PHONES,
    drained,
    generated,
    holds,
    raw,
    reference_counts,
    stored_counts,
    stored_ledger,
)

LABELLINGS = st.tuples(
    st.sampled_from("123"),
    st.sampled_from(["a b", "c d"]),
    st.sampled_from("xyz"),
    st.sampled_from(["ann", "bob", "rogue"]),
)


@settings(max_examples=25)
@given(st.lists(LABELLINGS, min_size=1, max_size=12))
def test_undoing_someone_leaves_what_the_others_would_have(nb, rows):
    nb.push([dict(zip(("id", "text", "label", "by"), row, strict=True)) for row in rows])
    nb.undo(by="rogue")
    wanted = {identifier: (text, label) for identifier, text, label, by in rows if by != "rogue"}
    assert stored_ledger(nb) == wanted
    assert stored_counts(nb) == reference_counts(wanted.values())
    nb.drop()


def test_undo_goes_back_a_label_at_a_time(nb):
    for label in ("Ham", "spam"):
        nb.learn(["hello there"], [label], [1])
    assert nb.undo([1, 1]).restored == 1
    assert nb.stats().labels == {"Ham": 1}
    assert (nb.undo([1]).removed, nb.undo([1]).unknown) == (1, 1)


def test_undoing_only_ones_last_label(nb):
    nb.learn(["hello"] * 2, ["spam", "ham"], [1, 1], by="ann")
    assert nb.undo([1], by="bob", last=True).unknown == 1
    assert nb.undo([1], by="ann", last=True).restored == 1
    assert nb.stats().labels == {"spam": 1}


def test_a_time_that_stands_for_none(nb):
    times = "0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59.999999Z"
    nb.push([{"text": time, "label": "x", "time": time} for time in times])
    assert [text.time == text.labelled for text in drained(nb).texts()] == [True, True]


def test_undo_since_keeps_the_earlier_work(nb):
    nb.learn(["one", "two"], ["ham", "ham"], [1, 2], by="mod")
    time.sleep(0.05)
    turned = time.time()
    time.sleep(0.05)
    nb.learn(["one", "two", "three"], ["ham", "spam", "spam"], [1, 2, 3], by="mod")
    assert dict(nb.undo(by="mod", since=turned)) == {"restored": 1, "removed": 1, "unknown": 0}
    assert stored_ledger(nb) == {"1": ("one", "ham"), "2": ("two", "ham")}


def test_relabelling_again_and_again_does_not_bury_the_first_label(nb):
    nb.learn(["hello"], ["ham"], [1], by="ann")
    nb.learn(["hello"] * 60, ["x", "y"] * 30, [1] * 60, by="rogue")
    nb.undo(by="rogue")
    assert [(text.label, text.by) for text in nb.texts()] == [("ham", "ann")]


def test_history_and_thresholds_survive_export_and_rebuild(nb, tmp_path):
    nb.learn(*PHONES, [1, 2], tags=[{"author": "u7"}, None], by="ann")
    nb.learn([None], ["bad"], [1], by="rogue")
    nb.thresholds({"bad": 0.8})
    nb.export_file(tmp_path / "backup.jsonl.gz")
    copy = nb.using("copy")
    copy.import_file(tmp_path / "backup.jsonl.gz")
    copy.rebuild(algorithm="complement")
    assert copy.texts([1]) == nb.texts([1])
    assert copy.thresholds().labels["bad"].target == 0.8
    copy.undo(by="rogue")
    assert [(text.label, text.by) for text in copy.texts(tag={"author": "u7"})] == [("good", "ann")]


def test_tags_come_back_and_a_late_label_keeps_them(nb):
    nb.learn(*PHONES)
    found = nb.classify(["love it", "hate it"], ["a", "b"], tags=pd.DataFrame({"age": [3, None]}))
    assert [prediction.tags for prediction in found] == [{"age": "3"}, None]
    nb.push(
        [{"id": "c", "text": "so so", "tags": {"forum": "cars"}, "time": "2027-01-02T09:30:00Z"}]
    )
    assert [prediction.tags for prediction in nb.results()] == [{"forum": "cars"}]
    nb.learn([None], ["bad"], ["c"], by="mod-3")
    [text] = nb.texts(by="mod-3")
    assert (text.text, text.tags, text.time) == ("so so", {"forum": "cars"}, "2027-01-02T09:30:00Z")
    with pytest.raises(InputError, match="differ in length"):
        nb.classify(["a", "b"], tags=[{"a": 1}])


def test_erasing_an_author_reaches_every_copy(nb):
    nb.create(labels=["good", "bad"])
    nb.learn(*PHONES, tags=[{"author": "u1"}] * 2)
    theirs = {"tags": {"author": "u7"}}
    nb.learn(
        ["secret one", "secret one, edited"], ["bad", "good"], [1, 1], tags=[theirs["tags"], None]
    )
    nb.classify(["secret two"], ["2"], tags=[theirs["tags"]])
    nb.classify(["secret two, edited"], ["2"])
    nb.classify(["secret three"], tags=[theirs["tags"]])
    raw(nb).rpush(
        f"nbstream:inbox:{nb.model}",
        '{"text": "secret four", "label": "odd", "tags": {"author": "u7"}}',
    )
    wait_until(nb.failed)
    nb.push([{"id": "5", "text": "secret five", **theirs}])
    nb.forget(tag={"author": "u7"})
    assert len(nb.texts()) == 2
    wait_until(lambda: not holds(raw(nb), "secret "))
    assert nb.check().ok


@pytest.mark.parametrize(
    "wanted",
    [{}, {"tag": {}}, {"tag": {"author": ""}}, {"label": " "}, {"ids": [1], "label": "good"}],
)
def test_an_empty_condition_forgets_nothing(nb, wanted):
    nb.learn(*PHONES)
    with pytest.raises(InputError):
        nb.forget(**wanted)
    assert nb.stats().texts == 2


@pytest.mark.parametrize("versions", [("v1", "v2"), (None, None)])
def test_a_label_holds_only_for_the_version_that_was_judged(nb, versions):
    nb.learn(*PHONES)
    for text, version in zip(("cheap pills", "sorry, hello all"), versions, strict=True):
        nb.push([{"id": 1, "text": text, "version": version}])
    nb.push([{"id": 1, "label": "bad", "version": versions[0] or text_id("cheap pills")}])
    [failed] = drained(nb).failed()
    assert "edited" in failed.reason
    nb.retry_failed()
    assert drained(nb).texts([1]) == []
    nb.push([{"id": 1, "label": "good", "version": versions[1] or text_id("sorry, hello all")}])
    assert [text.text for text in drained(nb).texts([1])] == ["sorry, hello all"]


def test_a_label_can_decline_to_overwrite_another_persons(nb):
    nb.learn(["hello"], ["ham"], [1], by="ann")
    nb.push([{"id": 1, "label": "spam", "by": "bob", "if_unlabelled": True}])
    assert "ann has given '1' ham" in drained(nb).failed()[0].reason
    assert nb.stats().labels == {"ham": 1}


def test_renaming_and_merging(nb):
    texts, labels = generated(600)
    nb.create(labels=["red", "green", "blue"])
    nb.learn(texts[:300], labels[:300])
    nb.learn(texts[300:], labels[300:])
    nb.learn(texts[:1], ["blue" if labels[0] != "blue" else "red"], by="rogue")
    nb.classify(["reda redb"], ["waiting"])
    nb.thresholds({"red": 0.9})
    nb.rename("red", "Pink")
    nb.rename("GREEN", "pink")
    nb.undo(by="rogue")
    assert stored_counts(nb) == reference_counts(
        zip(texts, ["blue" if label == "blue" else "pink" for label in labels], strict=True)
    )
    assert {*nb.stats().holdout.per_label} == {*nb.settings().labels} == {"Pink", "blue"}
    assert [*nb.thresholds().labels] == [item.label for item in nb.review()] == ["Pink"]
    with pytest.raises(RowError):
        nb.learn(["x"], ["red"])
    with pytest.raises(InputError, match="no label 'red'"):
        nb.rename("red", "x")


def test_suspects_are_the_planted_wrong_labels(nb, data):
    assert sum(planted_found(nb, seed) for seed in range(3)) / 3 >= 0.58


def test_the_command_line(cli, nb, tmp_path):
    (tmp_path / "old.csv").write_text(
        "text,label,who,at\nI love it,good,u1,2026-05-01 10:00\nI hate it,bad,u2,\n"
    )
    (tmp_path / "new.jsonl").write_text(
        '{"text": "I love it", "label": "bad", "time": "soon", "tags": ["x"]}\n'
    )
    cli("learn", tmp_path / "old.csv", tmp_path / "new.jsonl", "--tag-field", "who", code=1)
    cli("learn", tmp_path / "old.csv", "--tag-field", "who", "--time-field", "at")
    cli("learn", tmp_path / "new.jsonl")
    assert cli.json("undo", "--by", "new.jsonl", "--since", "1h")["restored"] == 1
    [text] = cli.lines("texts", "--tag", "who=u1")
    assert (text["label"], text["by"], text["time"]) == ("good", "old.csv", "2026-05-01T10:00:00Z")
    assert "1 text" in cli("rename", "bad", "awful").stdout
    assert cli.json("forget", "--label", "awful")["forgotten"] == 1
    assert nb.stats().labels == {"good": 1}


def test_over_http(address, nb):
    with httpx.Client(base_url=f"{address}/v1/models/{nb.model}/", timeout=60) as api:
        rows = [
            {"id": n, "text": text, "label": label, "by": f"m{n}", "tags": {"n": n}}
            for n, (text, label) in enumerate(zip(*generated(9), strict=True))
        ]
        api.post("learn", json={"items": rows})
        assert [text["id"] for text in api.get("texts?tag=n=3").json()["items"]] == ["3"]
        assert api.get("texts?suspect=true&limit=1").json()["items"][0]["doubt"] > 0
        assert api.post("thresholds", json={"red": 0.9}).json() == api.get("thresholds").json()
        assert api.post("thresholds", json={"red": 95}).status_code == 422
        assert api.post("undo", json={"by": "m1", "texts": []}).json()["removed"] == 0
        assert api.post("undo", json={"by": "m1"}).json()["removed"] == 1
        assert api.post("forget", json={"tags": {"n": 2}, "label": "red"}).status_code == 422
        assert api.post("forget", json={"tag": {"n": 2}}).json()["forgotten"] == 1
        assert (
            api.post("rename", json={"old": "red", "new": "pink"}).json()["renamed"]
            == nb.stats().labels["pink"]
        )
