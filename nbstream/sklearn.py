"""The classifier as a scikit-learn estimator on raw texts. It runs in this process, without Redis."""
# ruff: noqa: N803  # scikit-learn calls the input `X`.

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted

from nbstream.core import defaults
from nbstream.core.jit import Array
from nbstream.core.labels import as_set
from nbstream.core.rows import clean_text
from nbstream.core.settings import Settings
from nbstream.model.offline import Trainer

_TEXTS_AT_ONCE = 5000
_GROWTH_BETWEEN_FITS = 1.1


def _texts(given: Any) -> list[str]:
    if isinstance(given, str):
        raise ValueError("expected a list of texts, not one text")
    return list(
        map(
            clean_text,
            column_or_1d(np.asarray(given, object)) if hasattr(given, "shape") else given,
        )
    )


class NBStreamClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters are a model's `Settings`.

    `y` is a label for each text, or a matrix of 0 and 1 for several.

    A fitted estimator holds its texts, as a model's ledger does, and so does its pickle.

    >>> NBStreamClassifier().fit(["I love it", "I hate it"], [1, 0]).predict(["love"])
    array([1])
    """

    def __init__(
        self,
        algorithm: str = defaults.ALGORITHM,
        alpha: float = defaults.ALPHA,
        stopwords: Iterable[str] = (),
        user_dict: Iterable[Any] = (),
        han_only: bool = False,
        random_state: int = 0,
    ) -> None:
        self.algorithm = algorithm
        self.alpha = alpha
        self.stopwords = stopwords
        self.user_dict = user_dict
        self.han_only, self.random_state = han_only, random_state

    def fit(self, X: Any, y: Any) -> Self:
        if hasattr(self, "classes_"):
            del self.classes_
        return self.partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn more texts. A label may be new, so `classes` is not needed."""
        texts = _texts(X)
        several = type_of_target(y) == "multilabel-indicator"
        y = (
            np.asarray(y.toarray() if hasattr(y, "toarray") else y)
            if several
            else column_or_1d(y, warn=True)
        )
        check_classification_targets(y)
        check_consistent_length(texts, y)
        present = (
            np.arange(y.shape[1])
            if several
            else np.unique(y if classes is None else np.concatenate([y, classes]))
        )
        if not hasattr(self, "classes_"):
            settings = {
                name: value for name, value in self.get_params().items() if name != "random_state"
            }
            self._trainer = Trainer(Settings.of(**settings, multi_label=several))
            self._fitted_at = 0
            self.classes_: Array = present
            self._keys: dict[Any, str] = {}
        self.classes_ = np.union1d(self.classes_, present)
        known = self._trainer.classifier.labels
        for label in self.classes_.tolist():
            self._keys.setdefault(label, str(len(self._keys)))
        keys = (
            [as_set(map(str, np.flatnonzero(row))) for row in y]
            if several
            else [self._keys[label] for label in y.tolist()]
        )
        self._count(texts, keys)
        if (
            known != self._trainer.classifier.labels
            or len(self._trainer.texts) > _GROWTH_BETWEEN_FITS * self._fitted_at
        ):
            self._trainer.fit(self.random_state)
            self._fitted_at = len(self._trainer.texts)
        return self

    def _count(self, texts: list[str], keys: list[str]) -> None:
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            self._trainer.count(
                texts[first : first + _TEXTS_AT_ONCE], keys[first : first + _TEXTS_AT_ONCE]
            )

    def predict_proba(self, X: Any) -> Array:
        """Texts x `classes_`."""
        check_is_fitted(self)
        texts, model = _texts(X), self._trainer.classifier
        columns = {self._keys[label]: column for column, label in enumerate(self.classes_.tolist())}
        found = np.zeros((len(texts), len(columns)))
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            part = slice(first, first + _TEXTS_AT_ONCE)
            found[part, [columns[key] for key in model.classes]] = model.probabilities(
                model.features(texts[part])
            )
        return found

    def predict(self, X: Any) -> Array:
        chances = self.predict_proba(X)
        return np.asarray(
            (chances > 0.5).astype(int)
            if self._trainer.classifier.settings.multi_label
            else self.classes_[chances.argmax(axis=1)]
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The counts go by hashes that differ in every process, so a pickle holds the texts in
        their place.
        """
        state = dict(super().__getstate__())
        if trainer := state.pop("_trainer", None):
            state["_learned"] = (
                trainer.classifier.settings,
                trainer.blend,
                trainer.texts,
                trainer.labels,
            )
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        learned = state.pop("_learned", None)
        super().__setstate__(state)
        if learned:
            self._trainer = Trainer(learned[0])
            self._trainer.blend = learned[1]
            self._count(*learned[2:])
