"""Fit the blend: a steady one on all the past, and from that, one that follows the latest texts."""

from dataclasses import replace

import numpy as np

from nbstream.core.jit import Array
from nbstream.model.blend import DEFAULT_BLEND, Blend, LabelBlend, softmax
from nbstream.model.classifier import Classifier
from nbstream.model.held_out import HeldOut, Sample, hold_out
from nbstream.model.leaving_out import SIGNALS
from nbstream.model.regression import GiveWay, Problem, Pull, losses_if_left_out, minimise

MIN_TEXTS = 30
_OWN_WEIGHTS = range(3, 6)  # With this many labels, each label gets weights of its own.
# These are L2 penalties. Leaving texts out misleads when they are few, so the penalties start strong.
_PULL_TEXTS, _LEAST_PULL, _OWN_PULL, _PRIOR_PULL = 2000, 0.1, 3.0, 20.0
_RECENT_BIAS_PULL = 1.0  # A change in the stream shows first in the labels' biases.

#: How many of the latest texts `follow` can make use of.
LATEST_TEXTS = 1000
# For a recent blend, a text counts e times less with every so many texts that came after it.
_MEMORIES = (400, 60)
_RECORD_MEMORY = 100
_RECORD_WEIGHT = 0.5
_HEAD_START = (
    3.0  # This much log loss is forgiven the steady blend, so that luck does not unseat it.
)


def _problem(held: HeldOut, mean_length: float, possible: Array) -> Problem:
    own = np.ones((*held.signals.shape[:2], 2), np.float32)
    own[:, :, 1] = (held.lengths - mean_length)[:, None]
    if own.shape[1] in _OWN_WEIGHTS:
        own = np.concatenate([own, held.signals[:, :, :-1]], axis=2)
    return Problem(held.signals, own, held.labels, possible, np.ones(len(own), np.float32))


def _pull(problem: Problem, centre: Blend, bias_pull: float | None = None) -> Pull:
    pull = max(_LEAST_PULL, _PULL_TEXTS / float(problem.importance.sum()))
    _, width, terms = problem.own.shape
    own = [bias_pull or _OWN_PULL + pull, _OWN_PULL + pull, *[_OWN_PULL + 10 * pull] * (terms - 2)]
    own_centres = np.zeros((width, terms))
    for row, term in zip(own_centres, centre.labels.values(), strict=True):
        row[: 2 + len(term.weights)] = term.bias, term.length, *term.weights
    return Pull(
        np.concatenate([centre.weights, [centre.prior], own_centres.ravel()]),
        np.array([pull] * SIGNALS + [_PRIOR_PULL] + own * width),
    )


def _with_weights(blend: Blend, weights: Array) -> Blend:
    own = weights[SIGNALS + 1 :].reshape(len(blend.labels), -1).tolist()
    terms = {
        label: LabelBlend(term.share, fitted[0], fitted[1], fitted[2:])
        for (label, term), fitted in zip(blend.labels.items(), own, strict=True)
    }
    return Blend(weights[:SIGNALS].tolist(), float(weights[SIGNALS]), blend.mean_length, terms)


def fit_steady(classifier: Classifier, sample: Sample, give_way: GiveWay = lambda: None) -> Blend:
    """The blend for a stream that does not change, from a uniform sample of the learned texts."""
    shares = classifier.shares
    held = hold_out(classifier, sample, give_way)
    is_enough = len(held.labels) >= MIN_TEXTS
    neutral = (LabelBlend(share, 0.0, 0.0, []) for share in shares.tolist())
    default = Blend(
        DEFAULT_BLEND.weights,
        DEFAULT_BLEND.prior,
        float(held.lengths.mean()) if is_enough else 0.0,
        dict(zip(classifier.labels, neutral, strict=True)),
    )
    if not is_enough:
        return default
    # A label that only moderators' chosen texts have is not in the sample, and must not suffer for it.
    sampled = np.isin(np.arange(len(shares)), held.labels)
    problem = _problem(held, default.mean_length, np.tile(sampled, (len(held.labels), 1)))
    return _with_weights(default, minimise(problem, _pull(problem, default), give_way))


def follow(
    classifier: Classifier,
    steady: Blend,
    latest: Sample,
    existed: Array,
    give_way: GiveWay = lambda: None,
) -> Blend:
    """Mix `steady` with blends that lean on the `latest` texts, by how well each did on the very last.

    The texts come oldest first. `existed` is texts x labels, and says which labels the model had when
    each text came: a young label is not held to its absence before then.
    """
    held = hold_out(classifier, latest, give_way)
    if len(held.labels) < MIN_TEXTS:
        return steady
    ages = np.arange(len(held.labels), dtype=np.float32)[::-1]
    is_own = held.labels[:, None] == np.arange(len(steady.labels))
    possible = existed[held.places] | np.logical_or.accumulate(is_own)
    problem = _problem(held, steady.mean_length, possible)

    record_weights, candidates = np.exp(-ages / _RECORD_MEMORY), [_pull(problem, steady).centre]
    records = [record_weights @ problem.losses(problem.predict(candidates[0])) - _HEAD_START]
    for memory in _MEMORIES:
        leaning = replace(problem, importance=np.exp(-ages / memory))
        pull = _pull(leaning, steady, _RECENT_BIAS_PULL)
        candidates.append(minimise(leaning, pull, give_way))
        records.append(record_weights @ losses_if_left_out(leaning, pull, candidates[-1]))
    [mix] = softmax(-_RECORD_WEIGHT * np.array([records]))
    return _with_weights(steady, mix @ candidates)
