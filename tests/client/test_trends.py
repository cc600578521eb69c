import httpx
import numpy as np
import pytest

from benchmarks.moderation import share_errors
from nbstream import InputError
from nbstream.engine import tallying
from nbstream.model.cuts import Scored
from nbstream.model.shares import correction_of
from tests.support import PHONES, drained, holds, raw


def posts(*rows):
    return [
        {"text": text, "tags": {"brand": brand}, "time": f"2027-01-02T{time}Z"}
        for text, brand, time in rows
    ]


def test_by_period_and_tag(nb, cli, address):
    nb.learn(*PHONES)
    nb.push(
        posts(
            ("love", "acme", "09:05"),
            ("hate", "acme", "09:50"),
            ("hate", "globex", "09:10"),
            ("love", "acme", "10:00"),
            ("", "acme", "10:00"),
        )
    )
    nb.classify(["love"])
    nb.classify(["love", "love"], [None, 1], tags=[{"brand": "initech"}] * 2)
    found = [
        (t.start[11:16], t.group, t.texts, t.predicted["bad"])
        for t in drained(nb).trends("brand")
        if t.group != "initech"
    ]
    assert found == [("09:00", "acme", 2, 1), ("09:00", "globex", 1, 1), ("10:00", "acme", 1, 0)]
    assert sum(trend.texts for trend in nb.trends(every="30m")) == 5
    lines = cli.lines("trends", "--per", "brand", "--every", "30m", "--since", "2027-01-02T09:40Z")
    assert [line["start"][11:16] for line in lines if line["group"] == "acme"] == ["09:30", "10:00"]
    assert httpx.get(f"{address}/v1/models/{nb.model}/trends").json()["items"] == cli.lines(
        "trends"
    )
    assert (
        f'nbstream_predictions_total{{label="good",model="{nb.model}"}} 5.0'
        in httpx.get(f"{address}/metrics").text
    )
    for wrong in ({"per": "brnad"}, {"every": "90s"}):
        with pytest.raises(InputError):
            nb.trends(**wrong)


def test_the_counters_are_bounded_and_an_erased_author_leaves_them(nb):
    nb.create(remember_days=0)
    nb.learn(*PHONES)
    nb.classify(["love"], [1], tags=[{"author": "secret"}])
    nb.forget(tag={"author": "secret"})
    assert holds(raw(nb), "author=secret") == []
    nb.classify(["love"] * 30_000, range(30_000), tags=[{"author": n} for n in range(30_000)])
    by_author = nb.trends("author", "2600w")
    # Two workers can hand out places at once.
    assert len(by_author) <= 2 * tallying.MOST_VALUES + 1
    assert sum(trend.texts for trend in by_author) == 30_000
    nb.push([{"text": "love", "time": 1_700_000_000 + 60 * n} for n in range(25_000)])
    assert len(drained(nb).trends(every="1m")) == 20_000
    assert sum(trend.texts for trend in nb.trends("author", "1m")) == 30_000


def test_shares_are_corrected_on_the_shared_sets(nb, data):
    counted, corrected = np.mean([*share_errors(nb).values()], axis=0)
    assert corrected < 4 < counted


def test_with_several_labels_each_share_is_corrected_alone():
    rng = np.random.default_rng(0)

    def scored(shares):
        truth = rng.random((20_000, 2)) < shares
        return Scored(
            "ab", 0.1 + 0.5 * truth + 0.2 * rng.random(truth.shape), truth, np.ones(20_000), True
        )

    sums = scored([0.05, 0.9]).probabilities.sum(axis=0, keepdims=True)
    found = correction_of(scored([0.4, 0.3])).texts(["a", "b"], sums, np.array([20_000]))
    assert found[0] / 20_000 == pytest.approx([0.05, 0.9], abs=0.01)
