"""Fit the default blend on the training files of all sets, and print it.

The default serves models too small for a fit of their own, so it is fitted on small models, each
scored on training texts that it has not learned. No weight may be negative: a word seen only
under one label must never count against it.

    python -m benchmarks.default_blend > blend.json
"""

import json

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from benchmarks.datasets import load, set_names
from nbstream.core.jit import Array
from nbstream.core.settings import Settings
from nbstream.model.leaving_out import LeavingOut
from nbstream.model.offline import train

SIZES = (10, 20, 20, 40, 100, 300, 1000)
SCORED = 400


def problems() -> list[tuple[Array, Array]]:
    found = []
    rng = np.random.default_rng(0)
    for name in set_names():
        texts, labels = load(name, "train")
        for size in SIZES:
            order = rng.permutation(len(texts))
            model = train(
                Settings(), *([rows[i] for i in order[:size]] for rows in (texts, labels))
            )
            scored = [i for i in order[size : size + SCORED] if labels[i] in model.labels]
            targets = np.array([model.labels.index(labels[i]) for i in scored])
            features = model.features([texts[i] for i in scored])
            inputs, _ = LeavingOut(model).signals(
                features, np.eye(len(model.labels), dtype=bool)[targets], np.zeros_like(targets)
            )
            found.append((inputs, targets))
    return found


def loss(weights: Array, found: list[tuple[Array, Array]]) -> tuple[float, Array]:
    total, gradient = 0.001 * weights @ weights, 0.002 * weights
    for inputs, targets in found:
        rows = np.arange(len(targets))
        logs = log_softmax(inputs @ weights, axis=1)
        total -= logs[rows, targets].sum() / (SCORED * len(found))
        errors = np.exp(logs)
        errors[rows, targets] -= 1
        gradient = gradient + np.einsum("nc,nck->k", errors, inputs) / (SCORED * len(found))
    return total, gradient


def main() -> None:
    found = problems()
    size = found[0][0].shape[2]
    best = minimize(loss, np.zeros(size), (found,), jac=True, bounds=[(0, None)] * size)
    *weights, prior = best.x.round(3).tolist()
    print(json.dumps({"weights": weights, "prior": prior}))


if __name__ == "__main__":
    main()
