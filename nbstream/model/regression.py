"""A penalised softmax regression, solved by Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbstream.core.jit import Array
from nbstream.model.blend import softmax

#: Called every few tens of milliseconds during long work. It must leave the counts as they are.
GiveWay = Callable[[], object]

_NEVER = -1e4  # added to a score, this makes its probability zero


@dataclass
class Problem:
    """Some weights are shared by all labels, and each label has some of its own.

    `shared` is texts x labels x signals. `own` is texts x labels x terms, and label `c` has one
    weight for each of `own[:, c]`. `possible` is texts x labels, and says which labels each text
    could have been given. `importance` weighs each text's loss.
    """

    shared: Array
    own: Array
    labels: Array
    possible: Array
    importance: Array

    def predict(self, weights: Array) -> Array:
        shared, own = np.split(weights.astype(np.float32), [self.shared.shape[2]])
        scores = np.einsum("nck,k->nc", self.shared, shared)
        scores += np.einsum("nck,ck->nc", self.own, own.reshape(self.own.shape[1:]))
        scores[~self.possible] += _NEVER
        return softmax(scores)

    def losses(self, probabilities: Array) -> Array:
        """Each text's log loss."""
        own = probabilities[np.arange(len(self.labels)), self.labels]
        return -np.log(own + 1e-30, dtype=np.float64)

    def derivatives(self, probabilities: Array) -> tuple[Array, Array]:
        """The gradient of each text's loss, and the Hessian of the weighted sum of the losses."""
        texts, width, size = self.shared.shape
        terms = self.own.shape[2]
        errors = probabilities.copy()
        errors[np.arange(texts), self.labels] -= 1
        centred = self.shared - probabilities[:, None, :] @ self.shared
        by_weight = errors[:, None, :] @ centred, errors[:, :, None] * self.own
        gradients = np.hstack([part.reshape(texts, -1) for part in by_weight])

        hessian = np.empty((gradients.shape[1],) * 2)
        mass = probabilities * self.importance[:, None]
        flat = (centred * np.sqrt(mass)[:, :, None]).reshape(-1, size)
        hessian[:size, :size] = flat.T @ flat
        by_label = (self.own * mass[:, :, None]).transpose(1, 2, 0)
        hessian[size:, :size] = (by_label @ centred.transpose(1, 0, 2)).reshape(-1, size)
        hessian[:size, size:] = hessian[size:, :size].T
        flat = (self.own * np.sqrt(mass * probabilities)[:, :, None]).reshape(texts, -1)
        own_block = -(flat.T @ flat).reshape(width, terms, width, terms)
        each = np.arange(width)
        own_block[each, :, each, :] += by_label @ self.own.transpose(1, 0, 2)
        hessian[size:, size:] = own_block.reshape(width * terms, -1)
        return gradients, hessian


class Pull(NamedTuple):
    """An L2 penalty on the weights' distance from `centre`, with a strength for each."""

    centre: Array
    strength: Array

    def cost(self, weights: Array) -> float:
        return float(self.strength @ (weights - self.centre) ** 2 / 2)


def minimise(problem: Problem, pull: Pull, give_way: GiveWay) -> Array:
    """The weights with the least penalised loss. A step that does not lower it is halved."""
    weights, probabilities = pull.centre, problem.predict(pull.centre)
    loss = problem.importance @ problem.losses(probabilities)
    for _ in range(20):
        give_way()
        gradients, hessian = problem.derivatives(probabilities)
        gradient = problem.importance @ gradients + pull.strength * (weights - pull.centre)
        step = np.linalg.solve(hessian + np.diag(pull.strength), gradient)
        for size in 0.5 ** np.arange(10):
            tried = weights - size * step
            probabilities = problem.predict(tried)
            tried_loss = problem.importance @ problem.losses(probabilities) + pull.cost(tried)
            if tried_loss < loss:
                break
        else:
            break
        weights, loss, gain = tried, tried_loss, loss - tried_loss
        if gain < 1e-4 * problem.importance.sum():
            break
    return weights


def losses_if_left_out(problem: Problem, pull: Pull, weights: Array) -> Array:
    """Estimate each text's loss under the weights that would have been fitted without it.

    Leaving a text out moves the weights by about one Newton step along that text's gradient.
    """
    probabilities = problem.predict(weights)
    gradients, hessian = problem.derivatives(probabilities)
    steps = np.linalg.solve(hessian + np.diag(pull.strength), gradients.T)
    optimism = problem.importance * np.einsum("nk,kn->n", gradients, steps)
    return np.asarray(problem.losses(probabilities) + optimism)
