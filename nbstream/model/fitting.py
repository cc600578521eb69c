"""Fit the blend on learned texts, each scored as if it had not been learned."""

from collections.abc import Callable, Sequence

import numpy as np

from nbstream.jit import Array, kernel
from nbstream.model.algorithms import KINDS, evidence
from nbstream.model.blend import DEFAULT_BLEND, Blend, LabelBlend, damping, shares_of, softmax
from nbstream.model.classifier import Classifier
from nbstream.model.counts import Table, find, prefetch_keys, read
from nbstream.model.scoring import Scratch, scratch_for, write_grams
from nbstream.text.features import Features, table_size
from nbstream.text.hashing import VIEWS, WORD, view_of

MIN_TEXTS = 30
_SIGNALS = VIEWS * KINDS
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


@kernel
def _add_evidence(counts: Array, total: float, shares: Array, kinds: Array, out: Array) -> None:
    if total > 0:
        evidence(counts, total, shares, kinds)
        for kind in range(KINDS):
            for label in range(len(counts)):
                out[kind, label] += kinds[kind, label]


@kernel
def _leave_out(
    table: Table,
    columns: Array,
    shares: Array,
    features: Features,
    labels: Array,
    copies: Array,
    own: Array,
    scratch: Scratch,
    out: Array,
    whole: Array,
) -> None:
    """Sum each text's evidence without the counts that it and its copies gave.

    `whole` is cleared for a text whose label lacks some word of it as often as it has copies.
    `own` is scratch for a table of how much the text gave to each gram.
    """
    counts, kinds = scratch.counts, scratch.kinds
    for text in range(len(out)):
        start, stop, label = features.bounds[text], features.bounds[text + 1], labels[text]
        prefetch_keys(table.slots, features.keys[start:stop], stop - start)
        room, needed = 2, 0
        for feature in range(start, stop):
            token = features.places[feature]
            if view_of(features.keys[feature]) == WORD:
                needed += 6 * (features.tokens.ends[token] - features.tokens.starts[token]) + 2
        while room <= needed:
            room *= 2
        given = own[:room]
        given[:] = 0
        for feature in range(start, stop):
            key = features.keys[feature]
            total = read(table, find(table.slots, key), columns, counts)
            taken = min(copies[text], counts[label])
            whole[text] &= taken == copies[text] or view_of(key) != WORD
            counts[label] -= taken
            _add_evidence(counts, total - taken, shares, kinds, out[text, view_of(key)])
            grams = scratch.grams[: write_grams(features, feature, scratch)]
            prefetch_keys(table.slots, grams, len(grams))
            for gram in grams:
                slot = find(given, gram)
                given[slot, 0] = gram
                given[slot, 1] += taken
        for feature in range(start, stop):
            for gram in scratch.grams[: write_grams(features, feature, scratch)]:
                total = read(table, find(table.slots, gram), columns, counts)
                taken = min(given[find(given, gram), 1], counts[label])
                counts[label] -= taken
                _add_evidence(counts, total - taken, shares, kinds, out[text, view_of(gram)])


def signals(
    classifier: Classifier, features: Features, labels: Array, copies: Array
) -> tuple[Array, Array]:
    """What the shared weights multiply, as texts x labels x (kinds of evidence, then the prior).

    Also gives which texts could be left out whole. The others have a copy under another label,
    which stays in the counts and would teach that rare words mislead.
    """
    whole = np.ones(len(labels), np.bool_)
    width, tokens = len(classifier.labels), features.tokens
    sums = np.zeros((len(labels), VIEWS, KINDS, width))
    letters = np.concatenate([[0], np.cumsum(tokens.ends - tokens.starts + 1)])
    own = np.empty((table_size(3 * np.diff(letters[tokens.bounds]).max() + 1), 2), np.int64)
    columns, shares = classifier.counts.columns(classifier.labels), shares_of(classifier.words)
    table, scratch = classifier.counts.table, scratch_for(width)
    _leave_out(table, columns, shares, features, labels, copies, own, scratch, sums, whole)
    out = np.empty((len(labels), width, _SIGNALS + 1), np.float32)
    out[:, :, :-1] = sums.reshape(len(labels), _SIGNALS, width).transpose(0, 2, 1)
    out[:, :, :-1] *= damping(features.words)[:, None, None]
    out[:, :, -1] = np.log(classifier.priors)
    return out, whole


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
    parts = []
    for part in (usable[first : first + step] for first in range(0, len(usable), step)):
        give_way()
        features = classifier.features([texts[i] for i in part])
        numbers = np.array([columns[labels[i]] for i in part])
        found, whole = signals(
            classifier, features, numbers, np.array([copies[i] for i in part], float)
        )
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
        own_penalty += [_OWN_PULL + 10 * pull] * _SIGNALS
    penalty = np.array([pull] * _SIGNALS + [_PRIOR_PULL] + own_penalty * width)
    centre = np.zeros(len(penalty))
    centre[: _SIGNALS + 1] = [*DEFAULT_BLEND.weights, DEFAULT_BLEND.prior]
    problem = _Problem(shared, own, targets)
    weights, own_weights = problem.split(_minimise(problem, centre, penalty, give_way))

    terms = {
        label: LabelBlend(share, fitted[0], fitted[1], fitted[2:])
        for label, share, fitted in zip(columns, shares, own_weights.tolist(), strict=True)
    }
    return Blend(weights[:-1].tolist(), float(weights[-1]), float(lengths.mean()), terms)
