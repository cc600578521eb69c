"""Streams that change, and labels whose order or choice means nothing."""

import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import streams
from benchmarks.accuracy import at_once, one_call_per_label, own
from benchmarks.datasets import stream
from nbstream.engine import refit
from nbstream.engine.replica import Replica
from nbstream.model.fairness import Profile, grouped, looks_random
from nbstream.model.regression import Problem, Pull, losses_if_left_out, minimise
from nbstream.store import keys, ledger
from tests.support import generated, model_of, raw


def posts(count, seed, bad=("red", "green")):
    """Red posts are rare, green ones common. Which of them are bad is the moderators' rule."""
    texts, colours = generated(count, seed, ["red"] + ["green"] * 6 + ["blue"] * 3)
    # Its length would give a text's age away.
    texts = [re.sub(r"s\d+n\d+", "", text) for text in texts]
    return texts, ["bad" if colour in bad else "ok" for colour in colours]


def accuracy(nb, texts, labels):
    return np.mean(np.array(nb.classify(texts).labels) == labels)


def caught_up(nb):
    replica = Replica(nb.link.connection, "here", model_of(nb))
    replica.catch_up()
    return replica


@pytest.mark.parametrize("sent", ["with their texts", "late", "late, if flagged", "pushed"])
def test_a_new_rule_is_followed_within_a_few_hundred_labels(nb, sent):
    nb.learn(*posts(4000, 0))
    for seed in range(1, 5):
        texts, labels = posts(100, seed, bad=["red"])
        if sent == "pushed":
            nb.push([{"text": t, "label": x} for t, x in zip(texts, labels, strict=True)] + ["a"])
            list(nb.results())
        elif sent == "with their texts":
            nb.learn(texts, labels)
        else:
            said = nb.classify(texts, texts).labels
            rows = [n for n in range(100) if sent == "late" or said[n] == "bad"]
            nb.learn([None] * len(rows), [labels[n] for n in rows], [texts[n] for n in rows])
    assert accuracy(nb, *posts(500, 9, bad=["red"])) > 0.88


def test_the_old_rule_returns_when_the_new_labels_are_forgotten(nb):
    nb.learn(*posts(4000, 0))
    nb.learn(*posts(200, 1, bad=["red"]), range(200))
    assert accuracy(nb, *posts(500, 9)) < 0.6
    nb.forget(range(200))
    assert accuracy(nb, *posts(500, 9)) > 0.99


def test_a_file_of_one_label_is_no_change_in_the_world(nb):
    nb.learn(*generated(2000))
    nb.learn(*generated(1500, 1, ["red"]))
    nb.learn(*generated(300, 2, ["pink"]))
    assert accuracy(nb, *generated(500, 3, ["red", "green", "blue", "pink"])) > 0.99


def test_a_refit_is_due_by_the_labels_and_by_mistakes_and_waits_only_for_other_work(nb):
    nb.learn(*posts(8000, 0))
    fitted = caught_up(nb).fit
    nb.learn(*posts(100, 1))
    assert caught_up(nb).fit == fitted
    nb.learn(*posts(20, 2, bad=["red"]))
    replica = caught_up(nb)
    assert (replica.fit.at.changes, replica.fit.steady) == (8120, fitted.steady)
    replica.fit.next_at = replica.now() + 60
    assert [refit.has_time(replica, load) for load in refit.Load] == [True, False, False]


@pytest.mark.parametrize(("share", "is_fair"), [(1, True), (0.3, True), ("flagged", False)])
def test_late_labels_are_judged_by_who_got_one(nb, share, is_fair):
    nb.learn(*posts(500, 0))
    (texts, labels), rng = posts(1000, 1), random.Random(0)
    said = nb.classify(texts, range(1000)).labels
    rows = [
        n for n in range(1000) if (said[n] == "bad" if share == "flagged" else rng.random() < share)
    ]
    for first in range(0, len(rows), 10):
        part = rows[first : first + 10]
        nb.learn([None] * len(part), [labels[n] for n in part], part)
    stored = raw(nb).hmget(keys.ledger(caught_up(nb).model.generation), rows)
    fair = np.mean([not ledger.Entry.decode(entry).chosen for entry in stored])
    assert fair > 0.8 if is_fair else fair < 0.05


@given(st.integers(0, 1000), st.sampled_from([0.5, 0.9, 0.99]))
def test_shuffled_labels_are_seldom_grouped_and_sorted_ones_always(seed, share):
    labels = (np.random.default_rng(seed).random(5000) < share).tolist()
    assert grouped(labels).mean() < 0.2
    assert grouped(sorted(labels)).all()


def test_a_random_sample_passes_for_one():
    rng = np.random.default_rng(0)

    def profile(size, lowest=0.5):
        return Profile.of(
            rng.choice(["a", "b"], size, p=[0.96, 0.04]), rng.uniform(lowest, 1, size)
        )

    assert np.mean([looks_random(profile(100), profile(1000)) for _ in range(200)]) > 0.95
    assert not looks_random(profile(100, lowest=0.8), profile(1000))


def test_the_estimate_of_leaving_a_text_out_is_close_to_doing_so():
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=(80, 3, 6)), np.ones((80, 3, 1))
    labels = (shared[:, :, 0] + rng.gumbel(size=(80, 3))).argmax(axis=1)
    importance, pull = np.exp(-np.arange(80) / 40), Pull(np.zeros(9), np.full(9, 2.0))

    def fitted(importance):
        problem = Problem(shared, own, labels, np.ones((80, 3), bool), importance)
        return problem, minimise(problem, pull, lambda: None)

    problem, weights = fitted(importance)
    truly = [
        problem.losses(problem.predict(fitted(importance * (np.arange(80) != text))[1]))[text]
        for text in range(80)
    ]
    optimism = sum(truly) - problem.losses(problem.predict(weights)).sum()
    assert losses_if_left_out(problem, pull, weights).sum() == pytest.approx(
        sum(truly), abs=optimism / 4
    )


@pytest.mark.parametrize("late", [False, True])
def test_the_public_rule_change_is_followed(nb, data, late):
    texts, labels = stream("rule_change")
    right = streams.hits(streams.Own(nb, late=late), (texts[3000:8000], labels[3000:8000]))
    assert right[2900:3900].mean() > 82
    assert right[3900:].mean() > 92


def test_a_new_brand_is_learned_by_the_time_learn_returns(nb, data):
    accuracy, calibration_error = streams.after_a_new_brand(nb.link.url)
    assert accuracy >= 62
    assert calibration_error <= 8


@pytest.mark.parametrize("name", ["airline", "thucnews_headlines", "sms_spam"])
def test_one_call_per_label_scores_like_the_shuffled_file(nb, data, name):
    assert own(nb.link.url, name, one_call_per_label)[0] > own(nb.link.url, name, at_once)[0] - 1


@pytest.mark.parametrize("habit", ["flagged posts", "all removals"])
def test_chosen_feedback_does_not_swell_the_share_flagged(nb, data, habit):
    rows = [streams.moderation_set("cold", "offensive")]
    before, after = streams.under_feedback(nb.link.url, rows, habit)
    assert after[0] <= 1.25 * before[0]
    assert after[1] >= before[1] - 2
