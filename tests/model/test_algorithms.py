import math
from importlib.resources import files

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import ComplementNB, MultinomialNB

import nbstream
from benchmarks.datasets import load, set_names
from nbstream.client.evaluation import assign_folds
from nbstream.core.settings import Settings
from nbstream.model import leaving_out, scoring
from nbstream.model.offline import Trainer, train
from nbstream.model.tally import Tally
from nbstream.text.tokens import Tokeniser
from tests.support import (
    PHONES,
    TEXTBOOK,
    generated,
)

ALGORITHMS = ("auto", "multinomial", "complement")


def test_the_textbook_example(nb):
    nb.create(algorithm="multinomial")
    nb.learn(*TEXTBOOK)
    [prediction] = nb.classify(["Chinese Chinese Chinese Tokyo Japan"])
    assert prediction.label == "c"
    assert prediction.confidence == pytest.approx(0.68976, abs=5e-6)
    counts = nb.inspect(["Chinese"]).words["chinese"]
    assert (counts["c"].fraction, counts["j"].fraction) == ("3/7", "2/9")


@pytest.mark.parametrize("name", ["airline", "thucnews_articles", "banking77"])
@pytest.mark.parametrize(
    ("algorithm", "peer", "alpha"),
    [("multinomial", MultinomialNB, 1), ("complement", ComplementNB, 0.3)],
)
def test_probabilities_match_scikit_learn(nb, data, name, algorithm, peer, alpha):
    (texts, labels), (test, _) = load(name, "train"), load(name, "test")
    texts, labels = texts[:4000], labels[:4000]
    nb.create(algorithm=algorithm, alpha=alpha)
    nb.learn(texts, labels)
    out = nb.classify(test)
    words, vectoriser = Tokeniser(Settings()).words, CountVectorizer(analyzer=list)
    theirs = peer(alpha=alpha).fit(vectoriser.fit_transform(words(texts)), labels)
    columns = [list(theirs.classes_).index(label) for label in out.classes]
    assert (
        np.abs(
            out.matrix - theirs.predict_proba(vectoriser.transform(words(test)))[:, columns]
        ).max()
        < 1e-5
    )


def test_auto_meets_its_marks_on_the_public_sets(nb, data):
    from benchmarks import accuracy, peers

    ours = np.array([accuracy.own(nb.link.url, name, accuracy.at_once) for name in set_names()])
    plain = np.array([accuracy.other(peers.naive_bayes, name) for name in set_names()])
    mean_accuracy, macro_f1, calibration_error = ours.mean(axis=0)
    assert mean_accuracy >= 84.3
    assert macro_f1 >= 78.0
    assert calibration_error <= 2.0
    assert (ours[:, 0] >= plain[:, 0] - 0.5).all()


def test_two_texts_are_enough(nb):
    nb.learn(*PHONES)
    assert nb.classify(["love it", "hate it", "lovely"]).labels == ["good", "bad", "good"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_negations_and_emoji_are_told_apart(nb, algorithm):
    nb.create(algorithm=algorithm)
    nb.learn(["好", "不好", "😍", "😡"], ["good", "bad", "good", "bad"])
    assert nb.classify(["好", "不好", "😍", "😡"]).labels == ["good", "bad", "good", "bad"]


@pytest.mark.parametrize("algorithm", ["auto", "multinomial"])
def test_the_prior_decides_among_unseen_words(nb, algorithm):
    nb.create(algorithm=algorithm)
    nb.learn(
        [f"big{n} " * 10 for n in range(30)] + ["small one", "small two"],
        ["big"] * 30 + ["small"] * 2,
    )
    for _ in range(5):
        assert nb.classify(["qq zz xx jj vv"])[0].probabilities == pytest.approx(
            {"big": 30 / 32, "small": 2 / 32}
        )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_very_long_text_has_finite_probabilities(nb, algorithm):
    nb.create(algorithm=algorithm)
    texts, labels = generated(7000)
    nb.learn(texts[:500], labels[:500])
    matrix = nb.classify([" ".join(texts), "한" * 1000]).matrix
    assert np.isfinite(matrix).all()
    assert matrix.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_explanation_adds_up_to_the_log_odds(nb, algorithm):
    nb.create(algorithm=algorithm)
    nb.learn(*generated(300))
    prediction, empty = nb.classify(["reda w1 w1 blueb redc w7", " "], explain=True)
    why = prediction.explanation
    assert why["bias"] + sum(feature["weight"] for feature in why["features"]) == pytest.approx(
        why["score"], abs=1e-5
    )
    assert why["score"] == pytest.approx(
        math.log(prediction.confidence / prediction.probabilities[why["against"]]), abs=1e-3
    )
    weights = {feature["feature"]: feature["weight"] for feature in why["features"]}
    assert prediction.label == "red"
    assert weights["reda"] > 0 > weights["blueb"]
    assert empty.explanation is None


def test_leaving_a_text_out_equals_never_learning_it():
    texts, labels = generated(40)
    texts[0] += " banana bandana 北京 北方"
    whole = train(Settings(), [texts[0], *texts], [labels[0], *labels])
    without = train(Settings(), texts[1:], labels[1:])
    without.shares = whole.shares
    features, label = whole.features(texts[:1]), np.array([whole.labels]) == labels[0]
    left_out = leaving_out.LeavingOut(whole).signals(features, label, np.array([2]))[0][..., :-1]
    never = leaving_out.LeavingOut(without).signals(features, label, np.array([0]))[0][..., :-1]
    assert left_out == pytest.approx(never, abs=1e-5)
    assert np.abs(left_out).max() > 0.1


@pytest.mark.parametrize("labels", ["ab", "abc", "abcdefg"])
def test_the_cache_never_changes_an_answer(monkeypatch, labels):
    texts, targets = generated(400, labels=labels)
    roomy = train(Settings(), texts, targets)
    monkeypatch.setattr(scoring, "_MEMO_BYTES", 256)
    monkeypatch.setattr("nbstream.model.table._NOTES", 4)
    cramped = train(Settings(), texts, targets)
    features = roomy.features(generated(200, seed=1, labels=labels)[0])
    assert cramped.probabilities(features) == pytest.approx(roomy.probabilities(features), abs=1e-9)


def test_cached_weights_follow_the_counts(monkeypatch):
    """While the labels' shares hold still, weights outlive a change of other counts."""
    monkeypatch.setattr("nbstream.model.blend._SHARE_STEP", 1)
    texts, labels = generated(440)
    live, whole = train(Settings(), texts[:400], labels[:400]), train(Settings(), texts, labels)
    features = live.features(texts[380:])
    stale, blend = live.probabilities(features), live.algorithm.summary.blend
    more = Tally(Settings(), live.tokeniser(texts[400:]), labels[400:])
    live.counts.store(live.counts.after(more.changes()))
    for model in (live, whole):
        model.update(Tally(Settings(), live.tokeniser(texts), labels).labels, blend)
    assert live.probabilities(features) == pytest.approx(whole.probabilities(features), rel=1e-6)
    assert live.probabilities(features) != pytest.approx(stale, rel=1e-3)


def test_folds_are_balanced_and_keep_copies_together():
    prints, labels = np.tile(np.arange(100), 2), ["a" if n % 100 < 30 else "b" for n in range(200)]
    folds = assign_folds(prints, labels, 10, seed=0)
    assert (folds[:100] == folds[100:]).all()
    assert np.bincount(folds[:30]).tolist() == [3] * 10
    assert (folds != assign_folds(prints, labels, 10, seed=1)).any()


def test_evaluation_scores_each_classifier_on_unseen_texts():
    texts, labels = generated(300)
    noise = generated(300, seed=1)[1]
    found = nbstream.evaluate(
        texts + [f"RT {text}" for text in texts], noise * 2, folds=3, compare=True
    )
    assert list(found.results) == ["nbstream", "knn", "svc", "linear_svc", "decision_tree"]
    assert all(result.accuracy < 0.45 and result.n == 600 for result in found.results.values())
    assert nbstream.evaluate(texts, labels, folds=3).results["nbstream"].accuracy > 0.95


def test_learning_a_text_moves_it_toward_its_label():
    """The shipped posts come in opposite twins, so that a free fit turns the pairs around."""
    lines = files("nbstream").joinpath("data/model_written_posts.tsv").read_text("utf-8")
    labels, texts = zip(*(line.split("\t") for line in lines.splitlines()), strict=True)
    trainer = Trainer(Settings())
    trainer.count(texts, labels)
    trainer.fit()
    model = trainer.classifier
    for text in ("the box was not my thing", "it is the app again", "slaps"):
        before = model.probabilities(model.features([text]))[0, 1]
        trainer.count([text], ["positive"])
        assert model.probabilities(model.features([text]))[0, 1] > before
