import random
from itertools import groupby

import numpy as np
import pytest
from sklearn import metrics as reference

from benchmarks.datasets import load
from nbstream.model import metrics, rolling
from tests.support import (
    generated,
    stored_counts,
)


def test_scores_match_scikit_learn():
    rng = random.Random(0)
    actual, predicted = rng.choices("abc", k=200), rng.choices("abd", k=200)
    scores = metrics.score(zip(actual, predicted, strict=True))
    assert scores.accuracy == pytest.approx(reference.accuracy_score(actual, predicted))
    assert scores.macro_f1 == pytest.approx(reference.f1_score(actual, predicted, average="macro"))
    precision, recall, _, _ = reference.precision_recall_fscore_support(
        actual, predicted, zero_division=0
    )
    assert [own.precision for own in scores.per_label.values()] == pytest.approx(precision)
    assert [own.recall for own in scores.per_label.values()] == pytest.approx(recall)
    assert scores.majority == max(map(actual.count, "abc")) / 200


def rare_label_stream(rng, size, recall, accuracy=0.98):
    """(actual, predicted) where 4% are spam."""
    spam = rng.random(size) < 0.04
    right = rng.random(size) < np.where(spam, recall, accuracy)
    return [np.where(side, "spam", "ham").tolist() for side in (spam, spam == right)]


def summary(*stretches):
    actual, predicted = (
        [label for part in side for label in part] for side in zip(*stretches, strict=True)
    )
    return rolling.summarise(rolling.Outcomes(range(len(actual)), actual, predicted), 1000, {})


def test_a_steady_stream_is_seldom_flagged():
    rng = np.random.default_rng(0)
    histories = [summary(rare_label_stream(rng, 50_000, 0.5, 0.8))[2] for _ in range(10)]
    assert np.mean([point.fallen for history in histories for point in history]) <= 2 / 2500


@pytest.mark.parametrize("seed", range(10))
def test_a_rare_labels_fall_is_named_stays_up_and_clears_once(seed):
    rng = np.random.default_rng(seed)
    well, down, back = (
        rare_label_stream(rng, *how) for how in ((6000, 0.5), (12_000, 0), (6000, 0.5))
    )
    falls = {(fall.measure, fall.label): fall for fall in summary(well, down)[1].falls}
    assert "ham" not in {label for _, label in falls}
    assert falls["recall", "spam"].before == pytest.approx(0.5, abs=0.1)
    assert falls["recall", "spam"].recent == 0
    _, drift, history = summary(well, down, back)
    flags = [point.fallen for point in history]
    assert [fallen for fallen, _ in groupby(flags)] == [False, True, False]
    assert all(point.fallen for point in history if 7800 < point.scored <= 18_000)
    assert not drift.fallen


@pytest.mark.parametrize(
    "again", ["never", "same file", "other ids", "retweets", "retweets beside"]
)
def test_random_labels_score_near_chance(nb, again):
    texts, labels = generated(6000)[0], generated(6000, seed=1)[1]
    retweets = [f"RT @someone: {text.upper()}! http://t.co/{n}" for n, text in enumerate(texts)]
    if again == "retweets beside":
        nb.learn(
            (t for pair in zip(texts, retweets, strict=True) for t in pair),
            (x for x in labels for _ in "12"),
        )
    else:
        nb.learn(texts, labels)
    if again in ("same file", "other ids", "retweets"):
        nb.learn(
            retweets if again == "retweets" else texts,
            labels,
            range(6000) if again == "other ids" else None,
        )
    holdout = nb.stats().holdout
    assert 500 < holdout.n < 700
    assert holdout.accuracy == pytest.approx(1 / 3, abs=0.07)


def test_a_file_sorted_by_label_scores_like_an_offline_test(nb, data):
    (texts, labels), (test, actual) = load("airline", "train"), load("airline", "test")
    nb.learn(*zip(*sorted(zip(texts, labels, strict=True), key=lambda row: row[1]), strict=True))
    offline = reference.accuracy_score(actual, nb.classify(test).labels)
    holdout = nb.stats().holdout
    assert holdout.low <= offline <= holdout.high


def test_a_strict_holdout_is_kept_but_not_counted(nb):
    nb.create(strict_holdout=True, holdout=0.25, holdout_window=100)
    texts, labels = generated(1000)
    nb.learn(texts, labels, range(1000))
    stats = nb.stats()
    assert stats.texts + stats.held_out == 1000
    assert 200 < stats.held_out < 300
    assert stats.holdout.n == 100
    assert (
        sum(
            name.startswith("s0") and " " not in name
            for own in stored_counts(nb).values()
            for name in own
        )
        == stats.texts
    )
    assert nb.check().ok
    nb.forget(range(1000))
    assert (stored_counts(nb), nb.stats().held_out) == ({}, 0)


def test_corrections_are_reported_apart(nb):
    nb.create(holdout=1)
    nb.learn(iter((texts := generated(400))[0]), texts[1])
    before = nb.stats().holdout
    fresh, _ = generated(100, seed=1)
    nb.classify(fresh, range(100))
    nb.learn([None] * 3 + fresh[3:5], ["other"] * 5, range(5))
    stats = nb.stats()
    assert stats.holdout == before
    assert (stats.feedback.n, stats.feedback.agreed) == (5, 0)


def test_audit_labels_count_toward_the_rolling_accuracy(nb):
    nb.create(holdout=0)
    nb.learn(*generated(300))
    texts, labels = generated(1000, seed=1)
    out = nb.classify([*texts, "w1 w2"], range(1001))
    items = nb.review(200)
    assert items[0].confidence <= sorted(out.matrix.max(axis=1))[1] + 1e-4
    audited = sum(item.audit for item in items)
    assert 0 < audited < len(items)
    nb.learn(
        [None] * len(items),
        [[*labels, "red"][int(item.id)] for item in items],
        [item.id for item in items],
    )
    assert (nb.stats().holdout.n, nb.stats().feedback.n, nb.review()) == (audited, len(items), [])


@pytest.mark.parametrize("mend", ["forget", "correct"])
def test_labels_that_are_taken_back_leave_the_figures(nb, mend):
    nb.create(holdout=0.5)
    nb.learn(*generated(5000))
    before = nb.stats()
    texts, labels = generated(1500, seed=1)
    noise = [{"red": "green", "green": "blue", "blue": "red"}[label] for label in labels]
    nb.classify(texts[:100], range(100))
    nb.learn(texts, noise, range(1500))
    spoiled = nb.stats()
    assert spoiled.drift.falls[0].measure == "accuracy"
    assert spoiled.feedback.agreement < 0.6
    nb.forget(range(1500)) if mend == "forget" else nb.learn([None] * 1500, labels, range(1500))
    after = nb.stats()
    assert not after.drift.fallen
    if mend == "forget":
        assert (after.holdout, after.history, after.feedback) == (
            before.holdout,
            before.history,
            before.feedback,
        )
    else:
        assert after.holdout == before.holdout
        assert (after.feedback.n, after.feedback.agreed) == (100, 100)


def test_a_text_that_ages_out_still_counts_until_it_is_forgotten(nb):
    nb.create(keep_last=100, holdout=1)
    texts, labels = generated(300)
    nb.learn(texts, labels, range(300))
    scored = nb.stats().holdout.n
    assert scored > 200
    nb.learn(texts[-10:], labels[-10:], range(290, 300))
    nb.forget(range(295, 300))
    assert nb.stats().holdout.n == scored - 5


@pytest.mark.parametrize(
    ("labelled", "counts"), [("all", True), ("half", True), ("flagged", False)]
)
def test_audit_labels_count_only_if_they_are_random(nb, labelled, counts):
    nb.create(holdout=0)
    nb.learn(*generated(300))
    rng, given = random.Random(0), 0
    for seed in range(1, 16):
        texts, labels = generated(200, seed)
        truth = dict(zip(texts, labels, strict=True))
        nb.classify(texts, texts)
        keeps = {
            "all": lambda _: True,
            "half": lambda _: rng.random() < 0.5,
            "flagged": "red".__eq__,
        }[labelled]
        items = [item for item in nb.review(200) if item.id in truth and keeps(item.label)]
        given += sum(item.audit for item in items)
        nb.learn(
            [None] * len(items), [truth[item.id] for item in items], [item.id for item in items]
        )
    assert given > 30
    assert nb.stats().holdout.n == given * counts


def test_a_swap_of_labels_is_flagged_and_recovered_from(nb):
    nb.create(keep_last=2000, holdout=0.5, holdout_window=500)
    nb.learn(*generated(4000))
    assert not nb.stats().drift.fallen
    texts, labels = generated(7000, seed=1)
    swapped = [{"red": "green", "green": "red"}.get(label, label) for label in labels]
    nb.learn(texts[:500], swapped[:500])
    assert nb.stats().drift.fallen
    nb.learn(texts[500:], swapped[500:])
    stats = nb.stats()
    assert (stats.texts, stats.drift.fallen) == (2000, False)
    assert stats.holdout.accuracy > 0.95
    assert min(point.accuracy for point in stats.history) < 0.7
    assert nb.check().ok
