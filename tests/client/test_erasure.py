"""Marked texts go in by every route. Once they are expired, forgotten or dropped, no key or file has them."""

import json
import time

import httpx
import pytest

import nbstream
from benchmarks.harness import serving, wait_until
from nbstream.store import keys
from tests.support import PHONES, drained, generated, holds, raw

MARK = "zqmarked"


def classify_by_every_route(nb, address):
    """Give the ids."""
    api, texts = f"{address}/v1/models/{nb.model}", [f"{MARK}{number} words" for number in range(8)]
    nb.classify(texts[:2], ["waited", None])
    nb.classify(texts[2:3], ["explained"], explain=True)
    nb.push([{"id": "pushed", "text": texts[3]}, texts[4]])
    raw(nb).rpush(keys.inbox(nb.model), json.dumps({"id": "inbox", "text": texts[5]}))
    httpx.post(
        f"{api}/classify", json={"items": [{"id": "http", "text": texts[6]}]}
    ).raise_for_status()
    task = {"id": 1, "data": {"text": texts[7]}}
    config = '<View><Text name="t" value="$text"/><Choices name="c" toName="t"/></View>'
    httpx.post(
        f"{api}/label-studio/predict", json={"tasks": [task], "label_config": config}
    ).raise_for_status()
    nb.classify([f"{MARK} in a large batch {number}" for number in range(3000)], range(3000))
    drained(nb).review(200)
    unnamed = [nbstream.text_id(texts[number]) for number in (1, 4)]
    return [
        "waited",
        "explained",
        "pushed",
        "inbox",
        "http",
        "label-studio:1",
        *unnamed,
        *range(3000),
    ]


def learn_by_every_route(nb, address, folder):
    nb.learn([f"{MARK} learned", f"{MARK} replaced"], ["good", "bad"], ["learned", "replaced"])
    nb.learn([f"{MARK} replacing", None], ["good", "bad"], ["replaced", "waited"])
    nb.push([{"id": "pushed label", "text": MARK, "label": "bad"}])
    raw(nb).rpush(
        keys.inbox(nb.model), json.dumps({"id": "refused", "text": MARK, "label": "unknown"})
    )
    item = {"id": "http label", "text": f"{MARK} posted", "label": "bad"}
    httpx.post(f"{address}/v1/models/{nb.model}/learn", json={"items": [item]}).raise_for_status()
    assert len(drained(nb).failed()) == 1
    nb.export_file(folder / "export.gz")
    nb.import_file(folder / "export.gz", replace=True)
    nb.rebuild(alpha=2)
    return ["learned", "replaced", "pushed label", "refused", "http label"]


@pytest.mark.parametrize(
    "end", ["never remembered", "expired", "shortened", "aged out", "forgotten", "dropped"]
)
def test_no_marked_text_is_left(tmp_path, end):
    days = {"never remembered": 0, "expired": 3 / 86_400}.get(end, 30)
    with nbstream.connect(data_dir=tmp_path / "kept") as nb, serving(nb.link.url) as address:
        nb.create(remember_days=days, labels=["good", "bad"], keep_last=50)
        nb.learn(*PHONES)
        ids = (
            classify_by_every_route(nb, address)
            if end != "aged out"
            else nb.learn([MARK], ["good"])
        )
        if end in ("forgotten", "dropped"):
            ids += learn_by_every_route(nb, address, tmp_path)
        assert bool(holds(raw(nb), MARK)) == (end != "never remembered")
        if end == "shortened":
            nb.rebuild(remember_days=0)
        elif end == "aged out":
            nb.learn(*generated(50, labels=["good", "bad"]))
        elif end == "forgotten":
            nb.forget(ids)
        elif end == "dropped":
            nb.drop()
        wait_until(lambda: time.sleep(0.2) or not holds(raw(nb), MARK), 10)
    files = [path for path in (tmp_path / "kept").rglob("*") if path.is_file()]
    assert any(b"nbstream:totals" in path.read_bytes() for path in files)
    assert [path for path in files if MARK.encode() in path.read_bytes()] == []
