"""`connect_async` and the scikit-learn estimator."""

import asyncio
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.harness import Workers
from nbstream import AsyncClient, Client, RowError, connect_async
from nbstream.client.rows_client import RowsClient
from nbstream.sklearn import NBStreamClassifier
from nbstream.store import keys
from tests.support import PHONES, generated, raw


def test_the_async_client_has_every_method():
    assert {name for name in {*dir(Client)} - {*dir(RowsClient)} if name[0] != "_"} <= {
        *dir(AsyncClient)
    }


def test_concurrent_calls_share_batches_and_get_their_own_answers(nb, cluster):
    texts, labels = generated(300)

    async def main():
        async with connect_async(cluster.url, nb.model) as client:
            calls = [
                client.learn([text], [label]) for text, label in zip(texts, labels, strict=True)
            ]
            *reports, refused = await asyncio.gather(
                *calls, client.learn(["x"], [["red", "blue"]]), return_exceptions=True
            )
            assert {report.learned for report in reports} == {1}
            assert isinstance(refused, RowError)
            await client.thresholds({"red": 0.9})
            jobs = int(raw(nb).hget(keys.totals(), "steps"))
            answers = await asyncio.gather(
                *(
                    client.classify([text, ""], [n, None], tags=[{"n": n}, None])
                    for n, text in enumerate(texts)
                )
            )
            assert int(raw(nb).hget(keys.totals(), "steps")) - jobs < 30
            await client.push({"id": "p", "text": "reda"})
            assert [prediction.id async for prediction in client.results()] == ["p"]
            return answers

    nb.learn(["redz"], ["red"])
    answers = asyncio.run(main())
    together = nb.classify(texts, range(300), tags=[{"n": n} for n in range(300)])
    assert [(own[0].id, own.labels[0], own.sure[0], own[0].tags) for own in answers] == [
        (p.id, p.label, p.sure, p.tags) for p in together
    ]
    assert {own[1].reason for own in answers} == {"the text has no words"}


def test_the_loop_runs_while_a_call_waits(server):
    async def main():
        client = await connect_async(server.url)
        waiting = asyncio.ensure_future(client.learn(*PHONES))
        while not (await client.stats()).queued:
            await asyncio.sleep(0.01)
        assert not waiting.done()
        with Workers(server.url, 1):
            assert (await waiting).learned == 2
        await client.close()

    asyncio.run(main())


def test_the_estimator_in_searches_and_pipelines():
    texts, labels = generated(300)
    assert (
        cross_val_score(NBStreamClassifier(), pd.Series(texts), labels, scoring="roc_auc_ovr").min()
        > 0.95
    )
    pipeline = make_pipeline(
        FunctionTransformer(lambda table: table[["text"]]), NBStreamClassifier()
    )
    search = GridSearchCV(
        pipeline,
        {"nbstreamclassifier__algorithm": ["auto", "complement"]},
        cv=3,
        error_score="raise",
    )
    assert search.fit(pd.DataFrame({"text": texts}), labels).best_score_ > 0.95


@pytest.mark.parametrize("labels", [[10, 2], [True, False], ["A", "a"], [1.0, 0.0]])
def test_the_estimator_gives_labels_as_it_got_them(labels):
    found = NBStreamClassifier().fit(PHONES[0], labels).predict(["love", "hate"]).tolist()
    assert (found, type(found[0])) == (labels, type(labels[0]))


def test_the_estimator_learns_in_parts_and_takes_several_labels():
    model = (
        NBStreamClassifier().partial_fit(["love"], [5], classes=[5, 9]).partial_fit(["hate"], [1])
    )
    assert (model.classes_.tolist(), model.predict(["love", "hate"]).tolist()) == (
        [1, 5, 9],
        [5, 1],
    )
    texts, labels = generated(300)
    matrix = np.array([[label == "red", label != "blue"] for label in labels], int)
    assert model.fit(texts, matrix).predict(["reda redb", "bluea blueb"]).tolist() == [
        [1, 1],
        [0, 0],
    ]


def test_a_pickle_predicts_alike_in_another_process():
    model = NBStreamClassifier().fit(*generated(300))
    code = "import pickle, sys; print(*pickle.load(sys.stdin.buffer).predict_proba(['reda w1 blueb'])[0])"
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(model), capture_output=True, check=True
    )
    assert list(map(float, done.stdout.split())) == pytest.approx(
        model.predict_proba(["reda w1 blueb"])[0], abs=1e-5
    )
