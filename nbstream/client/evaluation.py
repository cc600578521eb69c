"""Cross-validation with the product's own tokeniser and model, in this process."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from itertools import chain
from typing import Any

import numpy as np

from nbstream.client import columns
from nbstream.core import defaults
from nbstream.core.admission import admitted, first_of, have_several_labels
from nbstream.core.errors import COMPILING, InputError
from nbstream.core.jit import Array
from nbstream.core.labels import label_key, labels_in, respelled
from nbstream.core.observer import Observer
from nbstream.core.reports import Evaluation, TimedScores
from nbstream.core.rows import Row
from nbstream.core.settings import Settings
from nbstream.engine.warm_up import warm_up
from nbstream.model import metrics
from nbstream.model.clues import Tags
from nbstream.model.cuts import Scored, by_key, clean_targets, predicted_labels
from nbstream.model.held_out import truth_of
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


class _Own:
    """The product as a contestant. `scored` gathers its probabilities for the texts that it is tested on."""

    def __init__(
        self, settings: Settings, texts: list[str], labels: list[str], tags: list[Tags], seed: int
    ) -> None:
        self._settings = settings
        self._columns = (texts, labels, tags)
        self._seed = seed
        self.tokeniser = Tokeniser(settings)
        classes = sorted({each for label in set(labels) for each in labels_in(label)})
        truth = truth_of(classes, labels)
        self.scored = Scored(
            classes,
            np.zeros(truth.shape, np.float32),
            truth,
            np.ones(len(truth)),
            settings.multi_label,
        )

    def _part(self, places: Sequence[int]) -> list[list[Any]]:
        return [[column[place] for place in places] for column in self._columns]

    def __call__(self, training: Sequence[int], test: Sequence[int]) -> Sequence[str]:
        texts, labels, tags = self._part(training[-(self._settings.keep_last or len(training)) :])
        model = train(self._settings, texts, labels, self._seed, self.tokeniser, tags)
        texts, _, tags = self._part(test)
        matrix = model.probabilities(model.features(texts), tags)
        places = np.searchsorted(self.scored.labels, model.classes)
        self.scored.probabilities[np.ix_(np.array(test), places)] = matrix
        return predicted_labels(matrix, model.classes, multi_label=self._settings.multi_label)


def _targets(given: Mapping[Any, float] | None, names: Mapping[str, str]) -> dict[str, float]:
    wanted = by_key(clean_targets(given or {}))
    if unknown := wanted.keys() - names.keys():
        raise InputError(f"no text has the label {min(unknown)!r}")
    return wanted or dict.fromkeys(names, defaults.PRECISION)


def evaluate_rows(
    rows: Iterable[Row],
    settings: Settings,
    observer: Observer,
    *,
    folds: int,
    seed: int,
    compare: bool,
    thresholds: Mapping[Any, float] | None = None,
) -> Evaluation:
    if folds < 2:
        raise InputError("cross-validation needs at least 2 folds")
    if compare and not find_spec("sklearn"):
        raise InputError("comparing needs scikit-learn: install nbstream with its `compare` extra")
    first, rows = first_of(rows)
    if have_several_labels(first):
        settings = Settings.of(**dict(settings) | {"multi_label": True})
    if compare and settings.multi_label:
        raise InputError("comparing works only with one label a text")
    guard = settings.label_guard()
    latest = {
        row.id or row.text: row
        for row in admitted(rows, guard, observer, mixed=False)
        if row.text and row.label
    }.values()
    observer.raise_failures()
    texts = [row.text or "" for row in latest]
    labels = [label_key(row.label or "") for row in latest]
    if len(set(labels)) < 2:
        raise InputError("cross-validation needs texts with at least two labels")
    wanted = _targets(thresholds, guard.names)
    warm_up(lambda: logger.info(COMPILING))
    own = _Own(settings, texts, labels, [row.notes.tags for row in latest], seed)
    fold_of = assign_folds(fingerprints(own.tokeniser(texts)), labels, folds, seed)
    contestants: dict[str, Contestant] = {
        "nbstream": own,
        **(_others(own.tokeniser.words(texts), labels, seed) if compare else {}),
    }
    observer.on_total(len(texts) * len(contestants))
    results = {}
    for name, predict in contestants.items():
        started, outcomes = time.perf_counter(), list[tuple[str, str]]()
        for fold in range(folds):
            training, test = (
                np.flatnonzero(side).tolist() for side in (fold_of != fold, fold_of == fold)
            )
            outcomes += zip(map(labels.__getitem__, test), predict(training, test), strict=True)
            observer.on_done(len(test))
        spelled = {label: respelled(label, guard.names) for label in set(chain(*outcomes))}
        scores = metrics.score((spelled[label], spelled[guess]) for label, guess in outcomes)
        results[name] = TimedScores(**dict(scores), seconds=time.perf_counter() - started)
    results["nbstream"].mean_average_precision = metrics.mean_average_precision(
        own.scored.probabilities, own.scored.truth
    )
    return Evaluation(
        folds=folds,
        texts=len(texts),
        results=results,
        thresholds=own.scored.cuts(wanted).report(wanted, guard.names),
    )


def evaluate(
    texts: Iterable[Any],
    labels: Iterable[Any],
    *,
    folds: int = 10,
    seed: int = 0,
    compare: bool = False,
    tags: Any = None,
    thresholds: Mapping[Any, float] | None = None,
    **settings: Any,
) -> Evaluation:
    """Cross-validate a model with these `Settings`. It needs no Redis and touches no stored model."""
    observer = Observer()
    rows = columns.labelled_rows(texts, labels, observer, tags=tags)
    return evaluate_rows(
        rows,
        Settings.of(**settings),
        observer,
        folds=folds,
        seed=seed,
        compare=compare,
        thresholds=thresholds,
    )
