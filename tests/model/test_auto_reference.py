"""`auto` in plain Python, written from docs/method.md, for texts whose words are separated by spaces."""

import math
import random
from collections import Counter, defaultdict

import pytest

from nbstream import Settings
from nbstream.model.blend import Blend, LabelBlend
from nbstream.model.offline import train
from nbstream.model.tally import Tally
from tests.support import generated


def grams(word):
    """The short and the long grams. A word too short for a long gram is its own."""
    edged = "^" + "".join("0" if char.isdigit() else char for char in word) + "$"
    short, long = (
        [edged[at : at + size] for at in range(len(edged) - size + 1)] for size in (3, 5)
    )
    return short, long or [edged]


def views(text):
    tokens = text.split()
    words = sorted(set(tokens))
    pairs = set(zip(["", *tokens], [*tokens, ""], strict=True))
    return [
        words,
        pairs,
        *([gram for word in words for gram in grams(word)[size]] for size in (0, 1)),
    ]


def kinds_of_evidence(counts, shares):
    total = sum(counts)
    p = {
        m: [(n + m * s) / (total + m) for n, s in zip(counts, shares, strict=True)]
        for m in (0.3, 3, 30)
    }
    lift = {m: [math.log(own / s) for own, s in zip(p[m], shares, strict=True)] for m in p}
    k = {m: math.sqrt(max(0, sum(a * b for a, b in zip(p[m], lift[m], strict=True)))) for m in p}
    gain, firm = ([own - s for own, s in zip(p[m], shares, strict=True)] for m in (3, 30))
    return [
        *([own - sum(lift[m]) / len(counts) for own in lift[m]] for m in p),
        *([own * factor for own in gain] for factor in (1, k[3], k[3] * math.log(1 + total) / 4)),
        *([own * factor for own in firm] for factor in (1, k[30] ** 3)),
    ]


def probabilities(texts, labels, blend, text):
    names, counts, words = sorted(set(labels)), defaultdict(Counter), Counter()
    for known, label in zip(texts, labels, strict=True):
        words[label] += len(set(known.split()))
        for view, features in enumerate(views(known)):
            for feature in features:
                counts[view, feature][label] += 1
    shares = [(words[name] + 1) / (words.total() + len(names)) for name in names]
    shares = [math.exp(round(math.log(share) / 0.004) * 0.004) for share in shares]
    shares = [share / sum(shares) for share in shares]

    size, terms = len(set(text.split())), [blend.labels[name] for name in names]
    scores = [
        term.bias
        + term.length * (math.log(1 + size) - blend.mean_length)
        + blend.prior * math.log(labels.count(name) / len(labels))
        for name, term in zip(names, terms, strict=True)
    ]
    for view, features in enumerate(views(text)):
        for own in (counts[view, feature] for feature in features if (view, feature) in counts):
            for kind, evidence in enumerate(
                kinds_of_evidence([own[name] for name in names], shares)
            ):
                for label, term in enumerate(terms):
                    trust = blend.weights[8 * view + kind] + term.weights[8 * view + kind]
                    scores[label] += trust * evidence[label] / math.sqrt(1 + size)
    odds = [math.exp(score - max(scores)) for score in scores]
    return [own / sum(odds) for own in odds]


@pytest.mark.parametrize("width", [2, 3, 5, 12])
def test_the_kernels_give_the_references_probabilities(width):
    rng, names = random.Random(width), [f"l{letter}" for letter in "abcdefghijkl"[:width]]
    texts, labels = generated(80, labels=names)

    def numbers(count):
        return [rng.gauss(0, 0.1) for _ in range(count)]

    blend = Blend(
        numbers(32), 0.6, 2.0, {name: LabelBlend(0.1, *numbers(2), numbers(32)) for name in names}
    )
    model = train(Settings(), texts, labels)
    model.update(Tally(Settings(), model.tokeniser(texts), labels).labels, blend)
    unseen = [*generated(10, seed=1, labels=names)[0], "w1 w1 a unheardof la"]
    for text, found in zip(
        unseen, model.probabilities(model.features(unseen)).tolist(), strict=True
    ):
        assert found == pytest.approx(probabilities(texts, labels, blend, text), rel=1e-4)
