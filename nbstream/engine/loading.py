"""Fill an empty classifier from Redis.

Words and clues are read from their hashes. Pairs are many times as numerous and mostly seen once, so
Redis does not keep them: they are counted afresh from the ledger.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from nbstream.model.classifier import Classifier
from nbstream.model.tally import NamedCounts, SomeCounts, Tally
from nbstream.store import counts, ledger, migrations
from nbstream.store.connection import Connection
from nbstream.store.models import Model


def load(
    connection: Connection, model: Model, classifier: Classifier, labels: Iterable[str]
) -> Iterator[None]:
    """Yields after each page. Counts that change meanwhile may come out wrong."""
    for label in labels:
        for stored in counts.of_label(connection, model.generation, label):
            page = migrations.without_pairs(stored) if model.is_outdated else stored
            values = np.fromiter(map(int, page.values()), np.int64, len(page))
            named = NamedCounts({label: len(page)}, b"\n".join([*page, b""]), values)
            classifier.counts.store(SomeCounts(named))
            yield
    if classifier.algorithm.uses_pairs:
        for texts, own_labels in ledger.labelled_texts(connection, model.generation):
            tally = Tally(model.settings, classifier.tokeniser(texts), own_labels)
            classifier.counts.add(tally.pairs())
            yield
