"""Pushed rows, results, the inbox and late labels."""

import json
import subprocess
import time

import pytest

import nbstream
from benchmarks.harness import wait_until
from nbstream.store import keys, ledger
from tests.support import (
    PHONES,
    Command,
    drained,
    generated,
    model_of,
    raw,
    stored_ledger,
)


def test_pushed_texts_see_the_labels_before_them_and_each_group_gets_each(nb):
    rows = [{"text": text, "label": label} for text, label in zip(*PHONES, strict=True)]
    report = nb.push([*rows, {"id": 2**70, "text": "love it", "meta": {"n": 2**70}}, {"text": ""}])
    assert (report.learn, report.classify) == (2, 2)
    first = list(nb.results())
    assert [(p.id, p.label, p.meta) for p in first] == [
        (str(2**70), "good", {"n": 2**70}),
        (None, None, None),
    ]
    assert list(nb.results()) == []
    assert list(nb.results("other")) == first


def test_each_ids_order_holds_across_the_two_queues(nb):
    rows = []
    for number in range(300):
        rows += [{"id": number, "text": f"old {number}"}, {"id": number, "label": "x"}]
        rows += [{"id": number, "forget": True}] * (number % 3 == 0)
        rows += [{"id": number, "text": f"new {number}"}, {"id": number, "label": "y"}] * (
            number % 30 == 1
        )
    nb.push(rows)
    expected = {
        str(n): (f"new {n}", "y") if n % 30 == 1 else (f"old {n}", "x") for n in range(300) if n % 3
    }
    assert stored_ledger(drained(nb)) == expected
    assert nb.failed() == []


def test_a_reader_that_stops_or_dies_resumes(nb, cli):
    nb.learn(*PHONES)
    nb.push([{"id": number, "text": "love"} for number in range(5000)])
    for prediction in nb.results():
        if prediction.id == "9":
            break
    with cli.start("results", stdout=subprocess.PIPE) as reader:
        read = [json.loads(reader.stdout.readline())["id"] for _ in range(1500)]
        reader.kill()
        read += [json.loads(line)["id"] for line in reader.stdout if line.endswith("\n")]
    rest = [row["id"] for row in cli.lines("results")]
    assert read[0] == "9"
    assert 1000 < int(rest[0]) <= int(read[-1]) + 1
    assert rest[-1] == "4999"
    assert nb.stats().unread == 0


def test_a_deleted_group_holds_nothing_back(nb, cli):
    nb.push(["a"])
    list(nb.results("idle"))
    nb.push(["b"])
    list(nb.results())
    assert nb.stats().unread == 1
    cli("results", "--delete-group", "idle")
    assert nb.stats().unread == 0


def test_the_inbox(nb):
    entries = [
        '{"id": 9007199254740993, "text": "I love this phone", "label": "good"}',
        '{"text": "I hate this phone", "label": "bad"}',
        '{"id": "gone", "text": "oops", "label": "bad"}',
        "{not json",
        '{"text": "x", "label": ["a", "b"]}',
        b"\xff",
        '{"id": "gone", "forget": true}',
        '{"id": "q", "text": "love it"}',
    ]
    raw(nb).rpush(f"nbstream:inbox:{nb.model}", *entries)
    assert [(p.id, p.label) for p in drained(nb).results()] == [("q", "good")]
    assert stored_ledger(nb).keys() == {"9007199254740993", nbstream.text_id("I hate this phone")}
    assert [row.text for row in nb.failed()] == [entries[3], entries[4], "\ufffd"]
    assert nb.retry_failed().learn == 0
    assert nb.clear_failed() == 3


def test_an_inbox_that_can_name_no_model_is_reported(server):
    server.redis.rpush("nbstream:inbox:my model", '{"text": "a"}')
    said = Command("--redis", server.url)("worker", "--burst").stderr
    assert "'my model' cannot name a model" in said


def test_two_workers_take_each_inbox_entry_once(nb):
    nb.learn(*PHONES)
    for first in range(0, 30_000, 1000):
        entries = (json.dumps({"text": "love", "meta": n}) for n in range(first, first + 1000))
        raw(nb).rpush(f"nbstream:inbox:{nb.model}", *entries)
    assert sorted(prediction.meta for prediction in drained(nb).results()) == list(range(30_000))


def test_a_label_for_an_unknown_id(nb):
    nb.learn(*PHONES)
    with pytest.raises(nbstream.RowError, match="no text is known by the id 'late'"):
        nb.learn([None], ["good"], ["late"])
    assert nb.failed() == []
    nb.push([{"id": "late", "label": "good"}, {"id": "superseded", "label": "good"}])
    assert drained(nb).stats().failed == 2
    nb.learn(["text"], ["bad"], ["superseded"])
    nb.classify(["the late text"], ["late"])
    assert nb.retry_failed().learn == 1
    ledger = stored_ledger(drained(nb))
    assert (ledger["late"], ledger["superseded"], nb.failed()) == (
        ("the late text", "good"),
        ("text", "bad"),
        [],
    )


def test_remembered_texts_expire(nb):
    nb.create(remember_days=1 / 86_400)
    nb.classify(["soon gone"], ["a"])
    time.sleep(1)
    wait_until(lambda: not nb.stats().remembered, 5)
    with pytest.raises(nbstream.RowError, match="expired"):
        nb.learn([None], ["x"], ["a"])


def test_the_cap_on_remembered_texts_drops_the_oldest(nb):
    nb.create(remember_mb=0.2)
    texts = generated(5000)[0]
    for first in range(0, 5000, 1000):
        nb.classify(texts[first : first + 1000], range(first, first + 1000))
    assert 500 < nb.stats().remembered < 1500
    names = raw(nb).scan_iter(f"nbstream:model:{nb.model}:remembered*")
    assert sum(map(raw(nb).memory_usage, names)) < 0.25 * 2**20
    listed = set(map(int, raw(nb).hkeys(f"nbstream:model:{nb.model}:review")))
    assert dict(nb.forget([min(set(range(1000)) - listed), 4999])) == {"forgotten": 1, "unknown": 1}


def test_a_later_classification_does_not_overtake_a_queued_label_or_forget(nb):
    nb.learn(*PHONES)
    nb.classify(["first text", "to forget"], [1, 2])
    with ledger.paused(nb.link.connection, model_of(nb)):
        nb.push([{"id": 1, "label": "good"}, {"id": 2, "forget": True}])
        nb.classify(["first text, edited", "sent anew"], [1, 2])
    assert stored_ledger(drained(nb))["1"] == ("first text", "good")
    assert dict(nb.learn([None, None], ["bad", "bad"], [1, 2])).items() >= {
        ("replaced", 1),
        ("learned", 1),
    }
    assert stored_ledger(nb)["2"] == ("sent anew", "bad")


@pytest.mark.parametrize(
    "meta",
    [object(), "x" * 200_000, json.loads("[" * 60 + "]" * 60)],
    ids=["type", "size", "depth"],
)
def test_a_meta_that_could_not_come_back_is_refused(nb, meta):
    with pytest.raises(nbstream.RowError, match="row 1: the meta"):
        nb.push([{"text": "a", "label": "x"}, {"text": "b", "meta": meta}])
    assert nb.models() == []


def test_the_review_list_keeps_to_its_cap_and_to_the_least_sure(nb):
    nb.learn(*generated(300))
    for seed in range(1, 31):
        nb.classify([*generated(200, seed)[0], f"w1 unsure{seed}"])
    items = nb.review(1000)
    assert (len(items), sum(item.audit for item in items)) == (200, 50)
    assert raw(nb).hlen(keys.review(nb.model)) == 200
    assert sum("unsure" in item.text for item in items) >= 25
