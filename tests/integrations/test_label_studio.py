"""Replays what a real Label Studio sent."""

import copy
import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from benchmarks.harness import serving
from tests.support import (
    FIXTURES,
    drained,
    stored_ledger,
)

RECORDED = json.loads((FIXTURES / "label_studio.json").read_text())
CREATED, DELETED = RECORDED["webhooks"][1], RECORDED["webhooks"][6]


@pytest.fixture
def send(address, nb):
    def send(body, route="webhook"):
        answer = httpx.post(
            f"{address}/v1/models/{nb.model}/label-studio/{route}", json=body, timeout=60
        )
        drained(nb)
        return answer.raise_for_status().json()

    return send


def test_the_model_follows_each_event(send, nb):
    followed = []
    for event in RECORDED["webhooks"]:
        send(event)
        followed.append((event["action"], nb.stats().labels))
    assert followed == [
        ("TASKS_CREATED", {}),
        ("ANNOTATION_CREATED", {"Spam": 1}),
        ("ANNOTATION_CREATED", {"Spam": 1, "Ham": 1}),
        ("ANNOTATION_CREATED", {"Spam": 1, "Ham": 2}),
        ("ANNOTATION_UPDATED", {"Spam": 2, "Ham": 1}),
        ("ANNOTATION_CREATED", {"Spam": 2, "Ham": 1}),  # a cancelled one
        ("ANNOTATIONS_DELETED", {"Spam": 1, "Ham": 1}),
        ("START_TRAINING", {"Spam": 1, "Ham": 1}),
        ("TASKS_DELETED", {"Ham": 1}),
        ("ANNOTATIONS_DELETED", {}),
    ]
    assert nb.failed() == []


def test_webhook_and_exports_count_a_task_once(send, nb, cli, tmp_path):
    send(CREATED)
    for name, options, learned in (
        ("export", [], 2),
        ("export_min", ["--label-field", "verdict"], 0),
    ):
        (tmp_path / "tasks.json").write_text(json.dumps(RECORDED[name]))
        assert cli.json("learn", tmp_path / "tasks.json", *options)["learned"] == learned
    send(DELETED)  # known from the export alone
    assert stored_ledger(nb).keys() == {"label-studio:1", "label-studio:2"}


def test_of_several_annotations_the_latest_left_teaches(send, nb):
    second = copy.deepcopy(CREATED["annotation"]) | {"id": 99}
    second["result"][0]["value"]["choices"] = ["Ham"]
    send(
        CREATED
        | {
            "action": "ANNOTATIONS_CREATED",
            "annotation": [CREATED["annotation"], second],
            "task": [CREATED["task"]],
        }
    )
    assert nb.stats().labels == {"Ham": 1}
    send(DELETED | {"annotations": [{"id": 99}]})
    assert nb.stats().labels == {"Spam": 1}


def test_multiple_choices(send, nb):
    event, request = copy.deepcopy(CREATED), copy.deepcopy(RECORDED["predict"])
    for holder in (event["project"], request):
        holder["label_config"] = re.sub(
            "<Choices",
            '<Choices choice="multiple"',
            re.sub(r' choice="[\w-]+"', "", holder["label_config"]),
        )
    send(event)
    assert nb.settings().multi_label
    event["annotation"]["result"][0]["value"]["choices"] = ["Ham", "Spam"]
    send(event)
    assert [text.labels for text in nb.texts()] == [["Ham", "Spam"]]
    [answer] = send(request, "predict")["results"]
    assert answer["result"][0]["value"]["choices"] == ["Ham", "Spam"]


def test_two_choices_for_a_model_of_one_label_a_text_are_kept_as_failed(send, nb):
    nb.learn(["lunch"], ["ham"])
    event = copy.deepcopy(CREATED)
    event["annotation"]["result"][0]["value"]["choices"] = ["Ham", "Spam"]
    send(event)
    assert "2 labels" in nb.failed()[0].reason


def test_as_the_ml_backend(send, nb):
    assert send({}, "setup")["model_version"]
    assert send(RECORDED["predict"], "predict")["results"][0]["result"] == []
    nb.learn(["free money", "lunch"], ["spam", "ham"])
    [answer] = send(RECORDED["predict"], "predict")["results"]
    assert answer["result"] == [
        {
            "from_name": "verdict",
            "to_name": "comment",
            "type": "choices",
            "value": {"choices": ["Spam"]},
        }
    ]
    assert 0.5 < answer["score"] < 1


def test_the_version_changes_with_the_model_so_that_predictions_are_fetched_again(send, nb):
    nb.learn(["free money", "lunch"], ["spam", "ham"])
    before = send({}, "setup")["model_version"]
    assert send(RECORDED["predict"], "predict")["results"][0]["model_version"] == before
    nb.learn(["more"], ["ham"])
    assert send({}, "setup")["model_version"] != before


def test_annotations_that_were_not_sent_are_reported(send, nb):
    send(RECORDED["imported_with_annotations"])
    assert ["learn` its export" in row.reason for row in nb.failed()] == [True]


def test_an_export_forgets_a_task_whose_annotation_became_a_draft(send, nb, cli, tmp_path):
    send(CREATED)
    (tmp_path / "tasks.json").write_text(
        json.dumps([CREATED["task"] | {"annotations": []}, RECORDED["export"][1]])
    )
    cli("learn", tmp_path / "tasks.json")
    assert stored_ledger(nb).keys() == {f"label-studio:{RECORDED['export'][1]['id']}"}


def test_flat_exports_teach_the_latest_annotation_once_and_deletions_follow(send, nb, cli):
    cli("learn", *FIXTURES.glob("cases/label-studio-two.*"))
    assert nb.stats().labels == {"Corrected": 1}
    send(DELETED | {"annotations": [{"id": 9}]})
    assert nb.stats().labels == {"First": 1}
    send(DELETED | {"annotations": [{"id": 8}]})
    assert nb.stats().labels == {}


def test_two_servers_lose_none_of_each_others_events(send, nb, cluster, address):
    def annotate(number):
        event = CREATED | {"annotation": CREATED["annotation"] | {"id": number}}
        httpx.post(
            f"{(address, second)[number % 2]}/v1/models/{nb.model}/label-studio/webhook", json=event
        ).raise_for_status()

    with serving(cluster.url) as second, ThreadPoolExecutor(8) as pool:
        list(pool.map(annotate, range(100)))
    with nb.annotations() as known:
        assert len(known.of(f"label-studio:{CREATED['task']['id']}")) == 100
