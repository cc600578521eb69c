"""Thresholds, several labels, suspects, clues, disguises and shares: `python -m
benchmarks.moderation [PART...]`.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import wraps

import numpy as np
import opencc
from sklearn.metrics import average_precision_score

from benchmarks.datasets import load, multi_label, multi_label_names, set_names, stream
from benchmarks.disguises import DISGUISES
from benchmarks.harness import Server, Workers, run_parts
from nbstream import Client, connect

TARGET, REACHED, ENOUGH = 0.9, 0.89, 100


def accuracy(client: Client, texts: list[str], labels: list[str], tags: object = None) -> float:
    return 100 * float(np.mean(np.array(client.classify(texts, tags=tags).labels) == labels))


def sure_figures(
    client: Client, texts: list[str], labels: list[str]
) -> Iterator[tuple[int, int, int]]:
    """For each label: its sure predictions, the right ones, and those of the best cut in hindsight."""
    found = client.classify(texts)
    said = np.array(found.labels)
    sure = np.array(found.sure)
    confidence = found.matrix.max(axis=1)
    for label in found.classes:
        right = (said == labels)[said == label][np.argsort(-confidence[said == label])]
        reaching = np.flatnonzero(np.cumsum(right) / np.arange(1, len(right) + 1) >= TARGET)
        own = sure & (said == label)
        yield int(own.sum()), int((said == labels)[own].sum()), int(reaching.max(initial=-1)) + 1


def with_thresholds(client: Client, texts: list[str], labels: list[str]) -> Client:
    client.learn(texts, labels)
    client.thresholds(dict.fromkeys(labels, TARGET))
    return client


def thresholds(client: Client) -> None:
    figures = []
    for name in set_names():
        figures += sure_figures(
            with_thresholds(client.using(name), *load(name, "train")), *load(name, "test")
        )
        client.using(name).drop()
    sure, right, best = np.array([own for own in figures if own[0] >= ENOUGH]).T
    print(
        f"{(right >= REACHED * sure).sum()} of {len(sure)} labels reach {REACHED}; "
        f"they cover {sure.sum() / best.sum():.1%} of the best cuts' texts"
    )
    print(f"All labels cover {np.sum(figures, axis=0)[0] / np.sum(figures, axis=0)[2]:.1%}")


def rare_label(client: Client) -> None:
    """The rare label is thinned to 4% in both files."""
    for name, rare in (
        ("sms_spam", "spam"),
        ("thucnews_headlines", None),
        ("ag_news_test", None),
        ("cold", "offensive"),
    ):
        rng, parts = np.random.default_rng(0), []
        for texts, labels in (load(name, "train"), load(name, "test")):
            has = np.array(labels) == (rare := rare or min(labels))
            kept = np.flatnonzero(
                ~has | (rng.random(len(has)) < 0.04 / 0.96 * (~has).sum() / has.sum())
            )
            parts.append(([texts[i] for i in kept], ["rare" if has[i] else "usual" for i in kept]))
        sure, right, best = next(sure_figures(with_thresholds(client, *parts[0]), *parts[1]))
        print(
            f"{name}: {right} of {sure} sure predictions of the 4% label are right; the best cut takes {best}"
        )
        client.drop()


def changing_rule(client: Client) -> None:
    texts, labels = stream("rule_change")
    with_thresholds(client, texts[:1000], labels[:1000])
    sure, right = [], []
    for first in range(1000, len(texts), 100):
        part = texts[first : first + 100], labels[first : first + 100]
        found = client.classify(part[0])
        sure += found.sure or []
        right += map(str.__eq__, map(str, found.labels), part[1])
        client.learn(*part)
    hits = np.array(sure) & right
    print(
        f"rule_change: {hits.sum() / sum(sure):.1%} right, "
        f"of the {np.mean(sure):.1%} that are sure. By the thousand:"
    )
    print(
        *(
            f"{hits[at : at + 1000].sum()}/{sum(sure[at : at + 1000])}"
            for at in range(0, len(sure), 1000)
        )
    )


def multi_label_scores(client: Client) -> dict[str, float]:
    """Each set's mean average precision."""
    found = {}
    for name in multi_label_names():
        client.learn(*multi_label(name, "train"))
        texts, labels = multi_label(name, "test")
        said = client.classify(texts)
        truth = [[label in own for label in said.classes] for own in labels]
        found[name] = 100 * float(average_precision_score(truth, said.matrix))
        client.drop()
    return found


def several_labels(client: Client) -> None:
    found = multi_label_scores(client)
    print(
        *(f"{name} {score:.1f}" for name, score in found.items()),
        f"mean {np.mean([*found.values()]):.1f}",
        sep="; ",
    )


def planted_found(client: Client, seed: int) -> float:
    """The share of planted wrong labels among as many suspects."""
    (texts, labels) = load("airline", "train")
    rng = np.random.default_rng(seed)
    planted = rng.choice(len(texts), len(texts) // 20, replace=False).tolist()
    names = sorted(set(labels))
    for place in planted:
        labels[place] = str(rng.choice([name for name in names if name != labels[place]]))
    client.learn(texts, labels, range(len(texts)))
    suspected = [int(text.id) for text in client.texts(suspect=True, limit=len(planted))]
    client.drop()
    return float(np.isin(suspected, planted).mean())


def suspects(client: Client) -> None:
    print(
        "Planted wrong labels found:", *(f"{planted_found(client, seed):.1%}" for seed in range(5))
    )


def clues(client: Client) -> None:
    """The telling clue is the label for half of the texts, and any label for the others."""
    for name in ("airline", "cold", "tweeteval_offensive", "tweeteval_sentiment"):
        rng = np.random.default_rng(0)
        parts = (load(name, "train"), load(name, "test"))
        found = {}
        for kind, value in {
            "none": lambda _label, _labels, _rng: None,
            "noise": lambda _label, _labels, rng: rng.choice(list("abcde")),
            "unique": lambda _label, _labels, rng: f"u{rng.random()}",
            "telling": lambda label, labels, rng: (
                label if rng.random() < 0.5 else labels[rng.integers(len(labels))]
            ),
        }.items():
            tags = [
                [{"clue": value(label, labels, rng)} for label in labels] for _, labels in parts
            ]
            client.create(clues=["clue"])
            client.learn(*parts[0], tags=tags[0])
            found[kind] = accuracy(client, *parts[1], tags[1])
            client.drop()
        print(name, *(f"{kind} {score:.1f}" for kind, score in found.items()), sep="; ")


def still_caught(client: Client) -> dict[str, float]:
    """Of the offensive posts that are caught as they are, the share that is in each disguise."""
    client.learn(*load("tweeteval_offensive", "train"))
    texts, labels = load("tweeteval_offensive", "test")
    caught = [
        text
        for text, *both in zip(texts, labels, client.classify(texts).labels, strict=True)
        if both == ["offensive"] * 2
    ]
    return {
        name: client.classify(map(disguise, caught)).labels.count("offensive") / len(caught)
        for name, disguise in DISGUISES.items()
    }


def spellings(client: Client) -> None:
    print(*(f"{name} {share:.0%}" for name, share in still_caught(client).items()), sep="; ")
    for name in ("cold", "thucnews_headlines", "waimai_10k"):
        client.drop()
        client.learn(*load(name, "train"))
        texts, labels = load(name, "test")
        traditional = list(map(opencc.OpenCC("s2tw").convert, texts))
        print(
            f"{name}: {accuracy(client, texts, labels):.1f} simplified, "
            f"{accuracy(client, traditional, labels):.1f} traditional"
        )


def share_errors(client: Client) -> dict[str, tuple[float, float]]:
    """On samples in which the commonest label is cut to 10%: how far off its count and its
    corrected share are.
    """
    found = {}
    for name in set_names():
        training, (texts, labels) = load(name, "train"), load(name, "test")
        if len(set(labels)) <= 3:
            [(label, _)] = Counter(training[1]).most_common(1)
            own, others = (
                [t for t, given in zip(texts, labels, strict=True) if (given == label) == side]
                for side in (True, False)
            )
            sample = others + own[: len(others) // 9]
            client.learn(*training)
            client.classify(sample, range(len(sample)))
            [trend] = client.trends(every="2600w")
            true = 1 - len(others) / len(sample)
            found[name] = (
                100 * abs(trend.predicted[label] / trend.texts - true),
                100 * abs(trend.shares[label] - true),
            )
            client.drop()
    return found


def shares(client: Client) -> None:
    errors = np.array([*share_errors(client).values()])
    print(
        f"Over {len(errors)} sets, counted and corrected: off by "
        f"{errors.mean(axis=0).round(1)}, at worst {errors.max(axis=0).round(1)}"
    )


def on_a_model(part: Callable[[Client], None]) -> Callable[[Server], None]:
    @wraps(part)
    def run(server: Server) -> None:
        with Workers(server.url, 1), connect(server.url) as client:
            part(client)

    return run


if __name__ == "__main__":
    run_parts(
        *map(
            on_a_model,
            (
                thresholds,
                rare_label,
                changing_rule,
                several_labels,
                suspects,
                clues,
                spellings,
                shares,
            ),
        )
    )
