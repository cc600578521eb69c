import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness import serving
from nbstream.store import keys
from tests.support import (
    PHONES,
    generated,
    stored_counts,
)


@pytest.fixture
def api(address, nb):
    with httpx.Client(base_url=f"{address}/v1/models/{nb.model}/", timeout=60) as client:
        yield client


def post(api, route, *items):
    return api.post(
        route,
        content=json.dumps({"items": items}),
        headers={"content-type": "application/x-www-form-urlencoded"},
    )


def test_the_moderation_loop(api, nb):
    nb.learn(*PHONES)
    counts = stored_counts(nb)
    [before] = post(api, "classify", {"id": "c/1", "text": "cheap pills", "meta": [1]}).json()[
        "predictions"
    ]
    assert (before["id"], before["meta"]) == ("c/1", [1])
    assert "c/1" in [item["id"] for item in api.get("review").json()["items"]]
    assert post(api, "learn", {"id": "c/1", "label": "bad"}).json()["learned"] == 1
    [after] = post(api, "classify", {"text": "cheap pills"}).json()["predictions"]
    assert after["probabilities"]["bad"] > before["probabilities"]["bad"]
    assert api.get("stats").json()["feedback"]["n"] == 1
    assert api.delete("texts/c%2F1").json() == {"forgotten": 1, "unknown": 0}
    assert stored_counts(nb) == counts
    assert api.get("stats").json()["feedback"]["n"] == 0


def test_concurrent_requests_share_batches_and_get_their_own_answers(api, nb, cluster):
    nb.create(labels=["good", "bad"])
    nb.learn(*PHONES)

    def request(number):
        mine = post(api, "classify", {"id": number, "text": "love", "meta": number}).json()[
            "predictions"
        ]
        assert [(p["id"], p["meta"], p["label"]) for p in mine] == [(str(number), number, "good")]
        row = [
            {"id": number, "label": "good"},
            {"id": "unknown", "label": "bad"},
            {"text": "a", "label": "other"},
            {"text": " ", "label": "bad"},
        ]
        answer = post(api, "learn", row[number % 4])
        assert answer.status_code == [200, 422, 422, 200][number % 4]
        assert (answer.json().get("learned"), answer.json().get("skipped")) == [
            (1, 0),
            (None, None),
            (None, None),
            (0, 1),
        ][number % 4]

    turns = int(cluster.redis.hget(keys.totals(), "turns"))  # There is about one for each batch.
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(request, range(400)))
    assert int(cluster.redis.hget(keys.totals(), "turns")) - turns < 550


def test_bad_requests(api, nb):
    answer = post(api, "learn", {"text": "a", "label": "x"}, {"text": "b", "label": ["x", "y"]})
    assert (answer.status_code, answer.json()["rows"][0]["position"]) == (422, 1)
    assert nb.models() == []
    for body in (
        b"",
        b"{",
        b"\xff",
        b"[]",
        b'{"items": [{"id": 1}]}',
        b'{"items": [{"text": "a", "meta": "\\ud800"}]}',
        b"[" * 100_000,
    ):
        assert api.post("push", content=body).status_code == 422
    assert api.post("learn", content=b" " * (17 << 20)).status_code == 413
    assert api.post("learn", content=(b" " * (1 << 20) for _ in range(17))).status_code == 413
    assert api.delete("texts/1").status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
        {"host": "rebound.example"},
    ],
)
def test_another_site_can_neither_read_nor_write(api, nb, headers):
    assert api.get("stats", headers=headers).status_code == 403
    assert (
        api.post(
            "learn", json={"items": [{"text": "a", "label": "x"}]}, headers=headers
        ).status_code
        == 403
    )
    assert nb.models() == []


def test_the_token(cluster, cli):
    assert "NBSTREAM_TOKEN" in cli("serve", "--host", "0.0.0.0", code=1).stderr
    with (
        serving(cluster.url, NBSTREAM_TOKEN="secret") as address,
        httpx.Client(base_url=address) as client,
    ):
        for path in ("/v1/models", "/v1/models/default/stats", "/metrics"):
            assert client.get(path).status_code == 401
            assert client.get(path, headers={"authorization": "Bearer wrong"}).status_code == 401
            assert (
                client.get(
                    path, headers={"authorization": "Bearer secret", "host": "nb.example"}
                ).status_code
                == 200
            )
            assert client.get(path, auth=("any", "secret")).status_code == 200
        assert [
            client.get(path).status_code for path in ("/", "/health", "/docs", "/openapi.json")
        ] == [200] * 4


def test_rebuild(api, nb):
    assert api.post("rebuild", json={}).status_code == 404
    nb.learn(*PHONES)
    assert api.post("rebuild", json={"algorithm": "complement"}).json()["algorithm"] == "complement"
    assert api.post("rebuild", json={"alpha": -1}).status_code == 422
    assert nb.stats().algorithm == "complement"


def test_metrics(address, nb):
    nb.learn(*PHONES)
    families = text_string_to_metric_families(httpx.get(f"{address}/metrics").text)
    samples = {sample.name: sample.value for family in families for sample in family.samples}
    assert (
        samples["nbstream_texts"],
        samples["nbstream_learned_rows_total"],
        samples["nbstream_workers"],
    ) == (2, 2, 2)


def test_metrics_give_each_labels_figures(address, nb):
    nb.create(holdout=1)
    nb.learn(*generated(300))
    nb.learn(*generated(300, seed=1))
    texts, labels = generated(300, seed=2)
    nb.learn(texts, [label.replace("red", "blue") for label in labels])
    families = text_string_to_metric_families(httpx.get(f"{address}/metrics").text)
    samples = {
        (sample.name, sample.labels.get("label"), sample.labels.get("measure")): sample.value
        for family in families
        for sample in family.samples
    }
    assert (
        samples["nbstream_label_recall", "blue", None]
        == nb.stats().holdout.per_label["blue"].recall
        < 0.9
    )
    assert samples["nbstream_label_fallen", "blue", "recall"] == 1
    assert samples["nbstream_label_fallen", "green", "recall"] == 0


def test_schemathesis_finds_no_server_error(address, nb, tmp_path):
    options = (
        "--checks not_a_server_error --max-examples 25 --seed 1 --phases examples,coverage,fuzzing"
    )
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{address}/openapi.json",
        *options.split(),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-5000:]
