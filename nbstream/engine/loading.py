"""Fill an empty classifier from Redis.

Words and clues are read from their hashes. Pairs are many times as numerous and mostly seen once, so
Redis does not keep them: they are counted afresh from the ledger.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from nbstream.model.classifier import Classifier
from nbstream.model.tally import NamedCounts, SomeCounts, Tally
from nbstream.store import counts, ledger, migrations
from nbstream.store.connection import Connection
from nbstream.store.models import Model
from nbstream.text.column import Texts


def _pieces(
    connection: Connection, model: Model, classifier: Classifier, labels: Iterable[str]
) -> Iterator[Callable[[], None]]:
    """Read a page, and give the work of taking it in."""

    def store_words(label: str, page: dict[bytes, bytes]) -> None:
        values = np.fromiter(map(int, page.values()), np.int64, len(page))
        named = NamedCounts({label: len(page)}, b"\n".join([*page, b""]), values)
        classifier.counts.store(SomeCounts(named))

    def add_pairs(texts: Texts, own_labels: list[str]) -> None:
        classifier.counts.add(
            Tally(model.settings, classifier.tokeniser(texts), own_labels).pairs()
        )

    for label in labels:
        for page in counts.of_label(connection, model.generation, label):
            yield partial(
                store_words, label, migrations.without_pairs(page) if model.is_outdated else page
            )
    if classifier.algorithm.uses_pairs:
        for columns in ledger.labelled_texts(connection, model.generation):
            yield partial(add_pairs, *columns)


def load(
    connection: Connection, model: Model, classifier: Classifier, labels: Iterable[str]
) -> Iterator[None]:
    """Yields after each page. Counts that change meanwhile may come out wrong."""
    with ThreadPoolExecutor(1) as helper:  # It takes a page in while the next is read.
        taking_in = helper.submit(lambda: None)
        for piece in _pieces(connection, model, classifier, labels):
            taking_in.result()
            taking_in = helper.submit(piece)
            yield
        taking_in.result()
