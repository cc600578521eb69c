"""The peers that learn as they go. Each classifies some texts, and is then taught their labels."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_union

from benchmarks.peers import TOKEN, spaced

Texts = Sequence[str]


class Learner(Protocol):
    def classify(self, texts: Texts) -> Sequence[str | None]: ...
    def learn(self, texts: Texts, labels: Texts) -> None: ...


class NaiveBayes:
    """Multinomial on words. It is given the vocabulary, but ignores a word until it has learned it."""

    def __init__(self, texts: Texts, names: list[str]) -> None:
        self._words, self._names = CountVectorizer().fit(texts), names
        self._model = MultinomialNB()

    def classify(self, texts: Texts) -> Sequence[str]:
        counts, seen = self._model.feature_count_, self._model.class_count_
        known = counts.any(axis=0)
        weights = np.log(counts + 1) - np.log(counts.sum(axis=1) + known.sum())[:, None]
        scores = self._words.transform(texts) @ (weights * known).T + np.log(seen + 1e-300)
        return self._model.classes_[scores.argmax(axis=1)]

    def learn(self, texts: Texts, labels: Texts) -> None:
        with np.errstate(divide="ignore"):
            self._model.partial_fit(self._words.transform(texts), labels, self._names)


class Sgd:
    """Hinge loss at a constant rate, on hashed words, pairs and character 2- to 5-grams."""

    def __init__(self, _texts: Texts, names: list[str]) -> None:
        hashed = {"n_features": 2**18, "alternate_sign": False}
        self._features = make_union(
            HashingVectorizer(token_pattern=TOKEN.pattern, ngram_range=(1, 2), **hashed),
            HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **hashed),
        )
        self._names = names
        self._model = SGDClassifier(penalty=None, learning_rate="constant", eta0=0.3, shuffle=False)

    def classify(self, texts: Texts) -> Sequence[str]:
        return self._model.predict(self._features.transform(texts))

    def learn(self, texts: Texts, labels: Texts) -> None:
        self._model.partial_fit(self._features.transform(texts), labels, self._names)


class VowpalWabbit:
    def __init__(self, _texts: Texts, names: list[str]) -> None:
        from vowpalwabbit import Workspace

        self._names = names
        options = "--ngram 2 -b 22 --loss_function logistic --quiet"
        self._model = Workspace(f"--oaa {len(names)} {options}")

    def classify(self, texts: Texts) -> Sequence[str]:
        return [self._names[self._model.predict(f"| {spaced(text)}") - 1] for text in texts]

    def learn(self, texts: Texts, labels: Texts) -> None:
        for text, label in zip(texts, labels, strict=True):
            self._model.learn(f"{self._names.index(label) + 1} | {spaced(text)}")


#: Each is made from all the stream's texts and the names of its labels.
PEERS: dict[str, Callable[[Texts, list[str]], Learner]] = {
    "NB": NaiveBayes,
    "VW": VowpalWabbit,
    "SGD": Sgd,
}
