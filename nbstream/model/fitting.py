"""Fit the blend: a steady one on all the past, and from that, one that follows the latest texts."""

from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from nbstream.core.jit import Array
from nbstream.model.algorithms.auto import evidence
from nbstream.model.blend import DEFAULT_BLEND, KINDS, NO, YES, Blend, LabelBlend, softmax
from nbstream.model.classifier import Classifier
from nbstream.model.held_out import HeldOut
from nbstream.model.leaving_out import SIGNALS
from nbstream.model.regression import GiveWay, Problem, Pull, losses_if_left_out, minimise
from nbstream.text.hashing import PAIR

MIN_TEXTS = 30
_OWN_WEIGHTS = range(3, 6)  # With this many labels, each label gets weights of its own.
# These are L2 penalties. Leaving texts out misleads when they are few, so the penalties start strong.
_PULL_TEXTS, _LEAST_PULL, _OWN_PULL, _PRIOR_PULL = 2000, 0.1, 3.0, 20.0
_RECENT_BIAS_PULL = 1.0  # A change in the stream shows first in the labels' biases.
_HELD_FAST = 1e9
_PAIR_WEIGHTS = slice(PAIR * KINDS, (PAIR + 1) * KINDS)

#: How many of the latest texts `follow` can make use of.
LATEST_TEXTS = 1000
# For a recent blend, a text counts e times less with every so many texts that came after it.
_MEMORIES = (400, 60)
_RECORD_MEMORY = 100
_RECORD_WEIGHT = 0.5
# This much log loss is forgiven the steady blend, so that luck does not unseat it.
_HEAD_START = 3.0
_UNSEATED = 0.05  # With less of the mix than this, the steady blend no longer describes the stream.


class Followed(NamedTuple):
    """If the stream `has_changed`, the steady blend no longer describes it."""

    blend: Blend
    has_changed: bool = False


def _problem(held: HeldOut, mean_length: float, possible: Array) -> Problem:
    own = np.ones((*held.signals.shape[:2], 2), np.float32)
    own[:, :, 1] = (held.lengths - mean_length)[:, None]
    if own.shape[1] in _OWN_WEIGHTS:
        own = np.concatenate([own, held.signals[:, :, :SIGNALS]], axis=2)
    return Problem(
        held.signals, own, held.truth.argmax(axis=1), possible, np.ones(len(own), np.float32)
    )


def _pull(problem: Problem, centre: Blend, bias_pull: float | None = None) -> Pull:
    pull = max(_LEAST_PULL, _PULL_TEXTS / float(problem.importance.sum()))
    _, width, terms = problem.own.shape
    clues = problem.shared.shape[2] - SIGNALS - 1
    own = [bias_pull or _OWN_PULL + pull, _OWN_PULL + pull, *[_OWN_PULL + 10 * pull] * (terms - 2)]
    own_centres = np.zeros((width, terms))
    for row, term in zip(own_centres, centre.labels.values(), strict=True):
        row[: 2 + len(term.weights)] = term.bias, term.length, *term.weights
    return Pull(
        np.concatenate(
            [centre.weights, [centre.prior], centre.clues or np.zeros(clues), own_centres.ravel()]
        ),
        np.array([pull] * SIGNALS + [_PRIOR_PULL] + [_OWN_PULL + pull] * clues + own * width),
    )


def _with_weights(blend: Blend, problem: Problem, weights: Array) -> Blend:
    shared, own = np.split(weights, [problem.shared.shape[2]])
    terms = {
        label: LabelBlend(term.share, fitted[0], fitted[1], fitted[2:])
        for (label, term), fitted in zip(
            blend.labels.items(), own.reshape(len(blend.labels), -1).tolist(), strict=True
        )
    }
    return Blend(
        shared[:SIGNALS].tolist(),
        float(shared[SIGNALS]),
        blend.mean_length,
        terms,
        shared[SIGNALS + 1 :].tolist(),
    )


def _default(shares: dict[str, float], mean_length: float = 0) -> Blend:
    neutral = {label: LabelBlend(share, 0.0, 0.0, []) for label, share in shares.items()}
    return Blend(DEFAULT_BLEND.weights, DEFAULT_BLEND.prior, mean_length, neutral)


def evidence_if_seen_once() -> Array:
    """Each kind of evidence for the one of two equal labels that a feature has been counted under."""
    kinds = np.empty((KINDS, 2))
    evidence(np.array([1.0, 0.0]), 1.0, np.array([0.5, 0.5]), kinds)
    return kinds[:, 0]


def _fitted(problem: Problem, pull: Pull, give_way: GiveWay) -> tuple[Pull, Array]:
    """The best weights, and the pull that they were found under.

    Most of a new text's pairs are its own. If they spoke against its label, so would learning it, so
    their weights are then held where the pull has them.
    """
    weights = minimise(problem, pull, give_way)
    if weights[_PAIR_WEIGHTS] @ evidence_if_seen_once() >= 0:
        return pull, weights
    held = Pull(pull.centre, pull.strength.copy())
    held.strength[_PAIR_WEIGHTS] = _HELD_FAST
    return held, minimise(problem, held, give_way)


def _steady(held: HeldOut, shares: dict[str, float], give_way: GiveWay) -> Blend:
    if len(held.places) < MIN_TEXTS:
        return _default(shares)
    default = _default(shares, float(held.lengths.mean()))
    # A label that only moderators' chosen texts have is not in the sample, and must not suffer for it.
    problem = _problem(
        held, default.mean_length, np.tile(held.truth.any(axis=0), (len(held.places), 1))
    )
    _, weights = _fitted(problem, _pull(problem, default), give_way)
    return _with_weights(default, problem, weights)


def fit_steady(classifier: Classifier, held: HeldOut, give_way: GiveWay = lambda: None) -> Blend:
    """The blend for a stream that does not change, from a uniform sample of the learned texts."""
    held = held.part(held.whole)
    shares = dict(zip(classifier.labels, classifier.shares.tolist(), strict=True))
    if not classifier.algorithm.is_fitted:
        return _default(shares)
    if not classifier.settings.multi_label:
        return _steady(held, shares, give_way)
    parts = {
        label: _steady(
            held.yes_or_no(column), {NO: 1 - shares[label], YES: shares[label]}, give_way
        )
        for column, label in enumerate(classifier.classes, 1)
    }
    return msgspec.structs.replace(_default(shares), parts=parts)


def _followed(steady: Blend, held: HeldOut, existed: Array, give_way: GiveWay) -> Followed:
    ages = np.arange(len(held.places), dtype=np.float32)[::-1]
    problem = _problem(held, steady.mean_length, existed | np.logical_or.accumulate(held.truth))
    record_weights = np.exp(-ages / _RECORD_MEMORY)
    candidates = [_pull(problem, steady).centre]
    records = [record_weights @ problem.losses(problem.predict(candidates[0])) - _HEAD_START]
    for memory in _MEMORIES:
        leaning = replace(problem, importance=np.exp(-ages / memory))
        pull, weights = _fitted(leaning, _pull(leaning, steady, _RECENT_BIAS_PULL), give_way)
        candidates.append(weights)
        records.append(record_weights @ losses_if_left_out(leaning, pull, weights))
    [mix] = softmax(-_RECORD_WEIGHT * np.array([records]))
    return Followed(_with_weights(steady, problem, mix @ candidates), bool(mix[0] < _UNSEATED))


def follow(
    steady: Blend, latest: HeldOut, existed: Array, give_way: GiveWay = lambda: None
) -> Followed:
    """Mix `steady` with blends that lean on the `latest` texts, by how well each did on the very last.

    The texts come oldest first. `existed` is the sample's texts x labels, and says which labels the model
    had when each text came: a young label is not held to its absence before then.
    """
    held = latest.part(latest.whole)
    if len(held.places) < MIN_TEXTS:
        return Followed(steady)
    if not steady.parts:
        return _followed(steady, held, existed[held.places], give_way)
    each = {
        label: _followed(
            part, held.yes_or_no(column), existed[held.places][:, [0, column]], give_way
        )
        for column, (label, part) in enumerate(steady.parts.items(), 1)
    }
    return Followed(
        msgspec.structs.replace(steady, parts={label: own.blend for label, own in each.items()}),
        any(own.has_changed for own in each.values()),
    )
