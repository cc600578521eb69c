import random

import pytest
from sklearn import metrics as reference

from benchmarks.datasets import load
from nbstream.engine import refit
from nbstream.engine.replica import Replica
from nbstream.model import metrics
from nbstream.store import models
from tests.support import generated, stored_counts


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


def test_a_steady_accuracy_is_never_flagged():
    rng, marks = random.Random(0), [metrics.Mark(0, 0, 0)]
    for _ in range(2500):
        marks.append(
            metrics.Mark(
                0,
                marks[-1].scored + 20,
                marks[-1].correct + sum(rng.random() < 0.8 for _ in range(20)),
            )
        )
    assert sum(metrics.drift_at(marks, last, 50).fallen for last in range(len(marks))) <= 2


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
            name.startswith("s0n") and " " not in name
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


@pytest.mark.parametrize(
    ("changed", "wait", "is_due"), [(199, 3, False), (200, 3, True), (200, 60, False)]
)
def test_a_blend_whose_texts_have_gone_is_refitted_early(nb, changed, wait, is_due):
    nb.create(keep_last=200)
    nb.learn(*generated(200))
    replica = Replica(nb.link.connection, "here", models.find(nb.link.connection, nb.model))
    replica.catch_up()
    replica.changes, replica.fit.next_at = replica.fit.changes + changed, replica.now() + wait
    assert refit.is_due(replica) == is_due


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
