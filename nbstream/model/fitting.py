"""Fit the blend on learned texts, each scored as if it had not been learned."""

from collections.abc import Callable, Sequence

import numpy as np

from nbstream.jit import Array
from nbstream.model.blend import DEFAULT_BLEND, Blend, LabelBlend, shares_of, softmax
from nbstream.model.classifier import Classifier
from nbstream.model.leaving_out import SIGNALS, LeavingOut

MIN_TEXTS = 30
_OWN_WEIGHTS = range(3, 6)  # label counts at which each label gets weights of its own
_MAX_SAMPLE = 8000
_MAX_CELLS = 250_000  # texts x labels
_MAX_WORDS = 250_000
_CELLS_AT_ONCE = 8000
# L2 penalties toward the default blend. Leave-one-out misleads on few texts, so they start strong.
_PULL_TEXTS, _LEAST_PULL, _OWN_PULL, _PRIOR_PULL = 2000, 0.1, 3.0, 20.0

GiveWay = Callable[[], None]


def sample_size(classifier: Classifier) -> int:
    """How many texts to fit on, so that a fit's time and memory are bounded."""
    mean_words = 1 + sum(classifier.words.values()) // max(1, sum(classifier.texts.values()))
    return max(1, min(_MAX_SAMPLE, _MAX_CELLS // len(classifier.labels), _MAX_WORDS // mean_words))


class _Problem:
    """A softmax regression with weights that all labels share and weights that each has alone.

    `shared` is texts x labels x signals. `own` is texts x labels x terms, and label `c` has one
    weight for each of `own[:, c]`.
    """

    def __init__(self, shared: Array, own: Array, labels: Array) -> None:
        self.shared, self.own, self.labels = shared, own, labels
        self.rows = np.arange(len(labels))

    def split(self, weights: Array) -> tuple[Array, Array]:
        size = self.shared.shape[2]
        return weights[:size], weights[size:].reshape(self.own.shape[1:])

    def predict(self, weights: Array) -> Array:
        shared, own = self.split(weights.astype(np.float32))
        scores = np.einsum("nck,k->nc", self.shared, shared)
        return softmax(scores + np.einsum("nck,ck->nc", self.own, own))

    def loss(self, probabilities: Array) -> float:
        return -float(np.log(probabilities[self.rows, self.labels] + 1e-30).sum(dtype=np.float64))

    def derivatives(self, probabilities: Array) -> tuple[Array, Array]:
        """The loss's gradient and Hessian."""
        texts, width, size = self.shared.shape
        terms = self.own.shape[2]
        errors = probabilities.copy()
        errors[self.rows, self.labels] -= 1
        centred = self.shared - probabilities[:, None, :] @ self.shared
        weighted = self.own * probabilities[:, :, None]
        own_gradient = np.einsum("nc,nck->ck", errors, self.own)
        gradient = np.append(errors.ravel() @ centred.reshape(-1, size), own_gradient)

        hessian = np.empty((len(gradient), len(gradient)))
        flat = (centred * np.sqrt(probabilities)[:, :, None]).reshape(-1, size)
        hessian[:size, :size] = flat.T @ flat
        by_label = weighted.transpose(1, 2, 0)
        hessian[size:, :size] = (by_label @ centred.transpose(1, 0, 2)).reshape(-1, size)
        hessian[:size, size:] = hessian[size:, :size].T
        flat = weighted.reshape(texts, -1)
        own_block = -(flat.T @ flat).reshape(width, terms, width, terms)
        each = np.arange(width)
        own_block[each, :, each, :] += by_label @ self.own.transpose(1, 0, 2)
        hessian[size:, size:] = own_block.reshape(width * terms, -1)
        return gradient, hessian


def _minimise(problem: _Problem, centre: Array, penalty: Array, give_way: GiveWay) -> Array:
    """Newton's method with step halving, on the loss plus an L2 pull toward `centre`."""
    weights, probabilities = centre, problem.predict(centre)
    loss = problem.loss(probabilities)
    for _ in range(20):
        give_way()
        gradient, hessian = problem.derivatives(probabilities)
        step = np.linalg.solve(hessian + np.diag(penalty), gradient + penalty * (weights - centre))
        for size in 0.5 ** np.arange(10):
            tried = weights - size * step
            probabilities = problem.predict(tried)
            tried_loss = problem.loss(probabilities) + penalty @ (tried - centre) ** 2 / 2
            if tried_loss < loss:
                break
        else:
            break
        weights, loss, gain = tried, tried_loss, loss - tried_loss
        if gain < 1e-4 * len(problem.labels):
            break
    return weights


def fit_blend(
    classifier: Classifier,
    texts: Sequence[str],
    labels: Sequence[str],
    copies: Sequence[int],
    give_way: GiveWay = lambda: None,
) -> Blend:
    """Fit on counted `texts`, given how many copies of each are counted, itself included.

    `give_way` is called every few tens of milliseconds, and must leave the counts as they are.
    """
    columns = {label: column for column, label in enumerate(classifier.labels)}
    width, shares = len(columns), shares_of(classifier.words).tolist()
    # Left out, a label's only text would teach that evidence misleads.
    usable = [i for i, label in enumerate(labels) if classifier.texts.get(label, 0) > copies[i]]
    step = max(1, min(_CELLS_AT_ONCE // width, sample_size(classifier) // 8))
    parts, leaving_out = [], LeavingOut(classifier)
    for part in (usable[first : first + step] for first in range(0, len(usable), step)):
        give_way()
        features = classifier.features([texts[i] for i in part])
        numbers = np.array([columns[labels[i]] for i in part])
        found, whole = leaving_out.signals(features, numbers, np.array([copies[i] for i in part]))
        parts.append((found[whole], numbers[whole], np.log1p(features.words[whole])))
    if sum(len(numbers) for _, numbers, _ in parts) < MIN_TEXTS:
        neutral = [LabelBlend(share, 0.0, 0.0, []) for share in shares]
        return Blend(
            DEFAULT_BLEND.weights,
            DEFAULT_BLEND.prior,
            0.0,
            dict(zip(columns, neutral, strict=True)),
        )
    shared, targets, lengths = map(np.concatenate, zip(*parts, strict=True))

    own = np.ones((len(targets), width, 2), np.float32)
    own[:, :, 1] = (lengths - lengths.mean())[:, None]
    pull = max(_LEAST_PULL, _PULL_TEXTS / len(targets))
    own_penalty = [_OWN_PULL + pull] * 2
    if width in _OWN_WEIGHTS:
        own = np.concatenate([own, shared[:, :, :-1]], axis=2)
        own_penalty += [_OWN_PULL + 10 * pull] * SIGNALS
    penalty = np.array([pull] * SIGNALS + [_PRIOR_PULL] + own_penalty * width)
    centre = np.zeros(len(penalty))
    centre[: SIGNALS + 1] = [*DEFAULT_BLEND.weights, DEFAULT_BLEND.prior]
    problem = _Problem(shared, own, targets)
    weights, own_weights = problem.split(_minimise(problem, centre, penalty, give_way))

    terms = {
        label: LabelBlend(share, fitted[0], fitted[1], fitted[2:])
        for label, share, fitted in zip(columns, shares, own_weights.tolist(), strict=True)
    }
    return Blend(weights[:-1].tolist(), float(weights[-1]), float(lengths.mean()), terms)
