"""Sum what a batch of labelled texts adds to the counts, or takes from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbstream.jit import Array, kernel
from nbstream.schema import Settings
from nbstream.text.features import Features, extract, names, table_size
from nbstream.text.fingerprint import fingerprints, in_holdout
from nbstream.text.hashing import home
from nbstream.text.tokens import Tokens


class LabelTally(NamedTuple):
    """Changes under one label. `rows` includes the texts that a strict holdout leaves uncounted."""

    rows: int
    texts: int
    words: int
    names: list[str]
    counts: list[int]


@dataclass(frozen=True)
class Tally:
    """`copies` is the change in how many texts have each fingerprint."""

    labels: dict[str, LabelTally]
    copies: dict[str, int]
    fingerprints: Array


@kernel
def _sum(
    features: Features, texts: Array, signs: Array, seen: Array, first: Array, sums: Array
) -> int:
    """Sum `signs` by distinct feature of `texts`, noting where each first occurs."""
    count = 0
    for text in texts:
        for feature in range(features.bounds[text], features.bounds[text + 1]):
            key = features.keys[feature]
            slot = home(key, len(seen))
            while seen[slot] >= 0 and features.keys[first[seen[slot]]] != key:
                slot = (slot + 1) & (len(seen) - 1)
            if seen[slot] < 0:
                seen[slot], first[count], sums[count] = count, feature, 0
                count += 1
            sums[seen[slot]] += signs[text]
    return count


def _label_tally(features: Features, texts: Array, signs: Array, counted: Array) -> LabelTally:
    room = (features.bounds[texts + 1] - features.bounds[texts]).sum()
    first, sums = np.empty(room, np.int64), np.empty(room, np.int64)
    seen = np.full(table_size(room), -1, np.int32)
    changed = np.flatnonzero(sums[: _sum(features, texts, counted, seen, first, sums)])
    return LabelTally(
        rows=int(signs[texts].sum()),
        texts=int(counted[texts].sum()),
        words=int(counted[texts] @ features.words[texts]),
        names=names(features, first[changed]),
        counts=sums[changed].tolist(),
    )


def copy_fields(prints: Array) -> list[str]:
    """Fingerprints as they are named in Redis."""
    return prints.astype(">i8").tobytes().hex(" ", 8).split()


def tally(
    settings: Settings, tokens: Tokens, labels: Sequence[str], signs: Sequence[int] | None = None
) -> Tally:
    """Count each text under its label key: once, or minus once where its sign is -1."""
    added = np.ones(len(labels), np.int64) if signs is None else np.array(signs, np.int64)
    features, prints = extract(tokens, settings.algorithm), fingerprints(tokens)
    counted = added * ~in_holdout(prints, settings.holdout) if settings.strict_holdout else added

    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    numbered = np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))
    by_label = {
        label: _label_tally(features, np.flatnonzero(numbered == number), added, counted)
        for label, number in numbers.items()
    }

    copies = Counter(copy_fields(prints[added > 0]))
    copies.subtract(copy_fields(prints[added < 0]))
    return Tally(by_label, copies, prints)
