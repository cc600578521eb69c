"""Cross-validation with the product's own tokeniser and model, in this process."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from nbstream.client import columns
from nbstream.core.admission import admitted
from nbstream.core.errors import COMPILING, InputError
from nbstream.core.jit import Array
from nbstream.core.labels import LabelGuard, label_key
from nbstream.core.observer import Observer
from nbstream.core.reports import Evaluation, TimedScores
from nbstream.core.rows import Row
from nbstream.core.settings import Settings
from nbstream.engine.warm_up import warm_up
from nbstream.model import metrics
from nbstream.model.offline import train
from nbstream.text.fingerprint import fingerprints
from nbstream.text.tokens import Tokeniser

logger = logging.getLogger(__name__)

#: Given the positions of the training texts and of the test texts, predict the latter's labels.
Contestant = Callable[[Sequence[int], Sequence[int]], Sequence[str]]


def assign_folds(prints: Array, labels: Sequence[str], folds: int, seed: int) -> Array:
    """Deal each label's texts evenly over the folds, keeping copies of a text in one fold."""
    _, first, group_of = np.unique(prints, return_index=True, return_inverse=True)
    if len(first) < folds:
        raise InputError(f"{folds} folds need as many distinct texts, and there are {len(first)}")
    shuffled = np.random.default_rng(seed).permutation(len(first))
    order = np.lexsort((shuffled, np.array(labels)[first]))
    return np.asarray((np.argsort(order) % folds)[group_of])


def _others(words: list[list[str]], labels: Sequence[str], seed: int) -> dict[str, Contestant]:
    """scikit-learn's classifiers, on TF-IDF of the same tokens."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC, LinearSVC
    from sklearn.tree import DecisionTreeClassifier

    def contestant(make: Callable[[int], Any]) -> Contestant:
        def predict(training: Sequence[int], test: Sequence[int]) -> Sequence[str]:
            targets = [labels[i] for i in training]
            if len(set(targets)) < 2 or not any(words[i] for i in training):
                return [Counter(targets).most_common(1)[0][0]] * len(test)
            vectoriser = TfidfVectorizer(analyzer=lambda i: words[i], sublinear_tf=True)
            fitted = make(len(training)).fit(vectoriser.fit_transform(training), targets)
            return list(fitted.predict(vectoriser.transform(test)).tolist())

        return predict

    return {
        "knn": contestant(lambda texts: KNeighborsClassifier(min(5, texts))),
        "svc": contestant(lambda _: SVC(kernel="linear")),
        "linear_svc": contestant(lambda _: LinearSVC(random_state=seed)),
        "decision_tree": contestant(lambda _: DecisionTreeClassifier(random_state=seed)),
    }


def evaluate_rows(
    rows: Iterable[Row],
    settings: Settings,
    observer: Observer,
    *,
    folds: int,
    seed: int,
    compare: bool,
) -> Evaluation:
    if folds < 2:
        raise InputError("cross-validation needs at least 2 folds")
    if compare and not find_spec("sklearn"):
        raise InputError("comparing needs scikit-learn: install nbstream with its `compare` extra")
    guard = LabelGuard(settings.labels)
    good = admitted(rows, guard, observer, mixed=False)
    latest = {row.id or row.text: (row.text, row.label) for row in good if row.text and row.label}
    observer.raise_failures()
    texts, labels = [t for t, _ in latest.values()], [label_key(l) for _, l in latest.values()]  # noqa: E741
    if len(set(labels)) < 2:
        raise InputError("cross-validation needs texts with at least two labels")
    warm_up(lambda: logger.info(COMPILING))
    tokeniser = Tokeniser(settings)
    fold_of = assign_folds(fingerprints(tokeniser(texts)), labels, folds, seed)

    def own(training: Sequence[int], test: Sequence[int]) -> Sequence[str]:
        training = training[-(settings.keep_last or len(training)) :]
        model = train(
            settings, [texts[i] for i in training], [labels[i] for i in training], seed, tokeniser
        )
        matrix = model.probabilities(model.features([texts[i] for i in test]))
        return [model.labels[best] for best in matrix.argmax(axis=1)]

    contestants = {
        "nbstream": own,
        **(_others(tokeniser.words(texts), labels, seed) if compare else {}),
    }
    observer.on_total(len(texts) * len(contestants))
    results = {}
    for name, predict in contestants.items():
        started, outcomes = time.perf_counter(), []
        for fold in range(folds):
            training, test = (
                np.flatnonzero(side).tolist() for side in (fold_of != fold, fold_of == fold)
            )
            guesses = zip(test, predict(training, test), strict=True)
            outcomes += [(guard.names[labels[i]], guard.names[guess]) for i, guess in guesses]
            observer.on_done(len(test))
        results[name] = TimedScores(
            **dict(metrics.score(outcomes)), seconds=time.perf_counter() - started
        )
    return Evaluation(folds=folds, texts=len(texts), results=results)


def evaluate(
    texts: Iterable[Any],
    labels: Iterable[Any],
    *,
    folds: int = 10,
    seed: int = 0,
    compare: bool = False,
    **settings: Any,
) -> Evaluation:
    """Cross-validate a model with these `Settings`. It needs no Redis and touches no stored model."""
    observer = Observer()
    given = columns.column(texts, "texts"), columns.column(labels, "labels")
    rows = columns.labelled_rows(*given, None, observer)
    return evaluate_rows(
        rows, Settings.of(**settings), observer, folds=folds, seed=seed, compare=compare
    )
