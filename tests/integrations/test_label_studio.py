"""Replays what a real Label Studio sent."""

import copy
import json

import httpx
import pytest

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


def test_an_annotation_with_two_choices_is_kept_as_failed(send, nb):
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
