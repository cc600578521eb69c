"""Thresholds, several labels a text, clues and disguises, through Redis and workers."""

import random

import numpy as np
import pytest

import nbstream
from benchmarks import moderation
from benchmarks.datasets import load
from nbstream import InputError, RowError
from tests.support import PHONES, drained, generated


def noisy(count, seed):
    """A third of the texts have no word that points to their label."""
    texts, labels = generated(count, seed)
    return [
        " ".join(w for w in text.split() if n % 3 or w[0] in "ws") for n, text in enumerate(texts)
    ], labels


def with_several(count, seed=0):
    rng = random.Random(seed)
    labels = [
        [label for label in ("Insult", "spam", "threat") if rng.random() < 0.3]
        for _ in range(count)
    ]
    return [
        " ".join(
            [*(f"{own}{rng.choice('abc')}" for own in some), f"w{rng.randrange(50)} s{seed}{n:06}"]
        )
        for n, some in enumerate(labels)
    ], labels


@pytest.mark.parametrize("algorithm", ["auto", "multinomial"])
def test_sure_predictions_reach_the_target_and_review_gets_the_rest(nb, algorithm):
    nb.create(algorithm=algorithm)
    nb.learn(*noisy(3000, 0))
    assert nb.classify(["reda"])[0].to_dict().keys().isdisjoint({"sure", "labels", "tags"})
    table = nb.thresholds({"RED": 0.95, "green": 0.95})
    assert table.labels["red"].precision > 0.95
    texts, labels = noisy(3000, 1)
    found = nb.classify(texts, range(3000))
    sure = [
        (prediction.label, label)
        for prediction, label in zip(found, labels, strict=True)
        if prediction.sure
    ]
    assert {said for said, _ in sure} == {"red", "green"}
    assert len(sure) > 1200
    assert np.mean([said == label for said, label in sure]) > 0.93
    offered = [
        found[int(item.id)] for item in nb.review(200) if not item.audit and item.id.isdecimal()
    ]
    assert len(offered) > 100
    assert not any(prediction.sure for prediction in offered)
    assert [*nb.thresholds({"red": None}).labels] == ["green"]


@pytest.mark.parametrize("algorithm", ["auto", "multinomial"])
def test_cuts_follow_the_stream(nb, algorithm):
    nb.create(algorithm=algorithm)
    nb.learn(*generated(3000))
    nb.thresholds({"red": 0.9})
    assert nb.classify(["reda redb"]).sure == [True]
    for seed in range(1, 7):
        texts, labels = generated(100, seed)
        nb.learn(texts, ["blue" if label == "red" else label for label in labels])
    found = nb.classify(generated(300, 9)[0])
    assert sum(prediction.sure and prediction.label == "red" for prediction in found) < 5


def test_a_target_needs_evidence_and_a_known_label(nb):
    nb.learn(*PHONES)
    nb.thresholds({"bad": 0.6})
    assert nb.classify(["hate", ""]).sure == [False, False]
    for wrong in ({"spam": 0.9}, {"bad": 1}, {"bad": "high"}):
        with pytest.raises(InputError):
            nb.thresholds(wrong)


def test_evaluate_shows_the_same_table(nb):
    nb.learn(*noisy(3000, 0))
    live = nb.thresholds({"red": 0.9})
    offline = nbstream.evaluate(*noisy(3000, 0), thresholds={"red": 0.9}).thresholds
    assert offline.labels["red"].recall == pytest.approx(live.labels["red"].recall, abs=0.05)
    assert offline.review == pytest.approx(live.review, abs=0.05)


def test_several_labels_a_text(nb, tmp_path):
    texts, labels = with_several(1500)
    for first in range(0, 1500, 500):
        nb.learn(texts[first : first + 500], labels[first : first + 500])
    stats = nb.stats()
    assert (stats.texts, stats.labels["spam"]) == (1500, sum("spam" in own for own in labels))
    assert stats.holdout.per_label["Insult"].recall > 0.95
    nb.thresholds({"spam": 0.9})
    found = nb.classify(["Insulta spamb w3", "w3 w4", ""], ["both", "none", "empty"], explain=True)
    assert (found.labels, found.sure) == ([["Insult", "spam"], [], []], [["spam"], [], []])
    assert (found[1].label, found[1].reason, found[0].explanation["against"]) == (None, None, None)
    assert (
        found[0].explanation["features"][0]["feature"][:4]
        == found[0].explanation["label"][:4].lower()
    )
    assert {item.id: item.labels for item in nb.review()}["both"] == ["Insult", "spam"]
    assert nb.inspect(top=3).telling["spam"][0].word.startswith("spam")
    nb.push([{"id": "both", "labels": ["SPAM", "insult"]}, {"id": "none", "labels": []}])
    assert drained(nb).stats().feedback.agreed == 2
    nb.rename("threat", "spam")
    assert nb.check().ok
    nb.export_file(tmp_path / "backup.jsonl.gz")
    nb.using("copy").import_file(tmp_path / "backup.jsonl.gz")
    assert nb.using("copy").texts() == nb.texts()
    assert nb.texts(suspect=True, limit=1)[0].predicted is not None
    assert (
        nbstream.evaluate(texts, labels, folds=3).results["nbstream"].mean_average_precision > 0.99
    )


def test_a_model_with_one_label_a_text_can_be_rebuilt_for_several(nb):
    nb.learn(*PHONES)
    with pytest.raises(RowError, match="--multi-label"):
        nb.learn(["so so"], [["good", "bad"]])
    nb.rebuild(multi_label=True)
    nb.learn(["so so"], [["good", "bad"]])
    assert (nb.stats().texts, nb.stats().labels, nb.check().ok) == (3, {"bad": 2, "good": 2}, True)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "text,a,b\none,2.0,1\ntwo,0,yes\nthree,0.0,\n", ["--label-field", "a,b"]),
        (
            "a.csv",
            "text,a,b\none,2.0,1\ntwo,0,yes\nthree,0.0,\n",
            ["--label-field", "a", "--label-field", "b"],
        ),
        ("a.csv", "text,label\none,a| b\ntwo,b\nthree,\n", ["--label-separator", "|"]),
        (
            "a.jsonl",
            '{"text":"two","labels":["b"]}\n{"text":"one","labels":["a","b"]}\n{"text":"three","labels":[]}',
            [],
        ),
    ],
)
def test_files_with_several_labels(cli, nb, tmp_path, name, content, options):
    (tmp_path / name).write_text(content)
    cli("learn", tmp_path / name, *options)
    assert {text.text: text.labels for text in nb.texts()} == {
        "one": ["a", "b"],
        "two": ["b"],
        "three": [],
    }


def test_the_shared_sets_with_several_labels(cli, nb, data):
    assert np.mean([*moderation.multi_label_scores(nb).values()]) >= 55.0
    names = ["homophobia", "insult", "misogyny", "obscene", "racism", "xenophobia"]
    cli("learn", data / "files/told_br.csv", "--label-field", ",".join(names))
    assert [*nb.stats().labels] == names
    assert len(cli.lines("classify", data / "files/told_br.csv")) == 21_000


def test_clues_count_only_as_far_as_they_tell(nb):
    def tags(labels, seed):
        rng = random.Random(seed)
        return [
            {
                "age": rng.randrange(1, 8) if label == "red" else rng.randrange(200, 900),
                "noise": rng.choice("abc"),
                "unique": rng.random(),
            }
            for label in labels
        ]

    (texts, labels), test, found = noisy(3000, 0), noisy(3000, 1), []
    nb.learn(texts, labels, tags=tags(labels, 0))
    for clues in ([], ["noise", "unique"], ["age"]):
        nb.rebuild(clues=clues)
        found.append(moderation.accuracy(nb, *test, tags(test[1], 1)))
    assert found[1] > found[0] - 1
    assert found[2] > found[0] + 8
    assert (
        nb.classify(["w1"], tags=[{"age": 3}], explain=True)[0].explanation["features"][0][
            "feature"
        ]
        == "age=3"
    )
    nb.learn(texts[:5], labels[:5], tags=[{"age": 5000}] * 5)
    assert nb.check().ok


def test_posts_in_disguise_are_still_caught(nb, data):
    caught = moderation.still_caught(nb)
    # Nothing shows where its words end: see docs/method.md.
    del caught["spaced, with no wider gaps"]
    assert min(caught.values()) >= 0.9, caught


def test_a_plain_link_is_not_taken_for_spam(nb, data):
    nb.learn(*load("youtube_spam", "train"))
    assert nb.classify(["https://www.bbc.com/news/world-123"])[0].probabilities["spam"] < 0.9
