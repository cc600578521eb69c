"""Recount the ledger and compare it with what is stored."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from nbstream.schema import CheckReport
from nbstream.store import keys, ledger, models
from nbstream.store.connection import Redis
from nbstream.store.ledger import Entry
from nbstream.store.models import Model
from nbstream.text.fingerprint import copy_fields
from nbstream.text.tally import tally
from nbstream.text.tokens import Tokeniser

_EXAMPLES = 10
_TOTALS = ("rows", "texts", "words")


class _Recount:
    def __init__(self, connection: Redis, model: Model, hold: Callable[[], None]) -> None:
        self._connection, self._model, self._hold = connection, model, hold
        self.counts: dict[str, dict[str, int]] = defaultdict(dict)
        self.totals: dict[str, Counter[str]] = defaultdict(Counter)
        self.copies: Counter[str] = Counter()
        self.ids: set[bytes] = set()
        tokeniser = Tokeniser(model.settings)
        for page in ledger.pages(connection, keys.ledger(model.generation)):
            hold()
            entries = [Entry.decode(entry) for i, entry in page.items() if i not in self.ids]
            self.ids.update(page)
            tokens = tokeniser([entry.text for entry in entries])
            counted = tally(model.settings, tokens, [entry.label for entry in entries])
            self.copies.update(copy_fields(counted.fingerprints))
            for label, own in counted.labels.items():
                self.totals[label].update({total: getattr(own, total) for total in _TOTALS})
            for label, changes in counted.changes.by_label():
                counts = self.counts[label]
                for name, count in changes.items():
                    counts[name] = counts.get(name, 0) + count

    def differences(self) -> Iterator[str]:
        generation = self._model.generation
        stored = models.labels(self._connection, generation)
        for label in sorted(stored.keys() | self.totals.keys()):
            for total in _TOTALS:
                found, expected = getattr(stored.get(label), total, 0), self.totals[label][total]
                if found != expected:
                    yield f"{total} of label {label!r}: stored {found}, recounted {expected}"
            yield from self._compare(
                f"label {label!r}", keys.counts(generation, label), self.counts[label]
            )
        yield from self._compare("fingerprints", keys.copies(generation), self.copies)
        aged = self._connection.zcard(keys.recent(generation))
        if self._model.settings.keep_last and aged != len(self.ids):
            yield f"texts listed by age: stored {aged}, recounted {len(self.ids)}"

    def _compare(self, what: str, name: str, expected: Mapping[str, int]) -> Iterator[str]:
        stored: dict[str, int | str] = {}
        for page in ledger.pages(self._connection, name):
            self._hold()
            for field, count in page.items():
                stored[field.decode(errors="replace")] = (
                    int(count) if count.isdigit() else repr(count)
                )
        if stored != expected:
            for feature in stored.keys() | expected.keys():
                if stored.get(feature) != expected.get(feature):
                    found, wanted = stored.get(feature, "none"), expected.get(feature, "none")
                    yield f"{feature!r} under {what}: stored {found}, recounted {wanted}"


def check(connection: Redis, model: Model) -> CheckReport:
    warm = Tokeniser(model.settings)([""])
    tally(model.settings, warm, [""])  # any compiling happens before commits are held back
    with ledger.paused(connection, model) as hold:
        recount = _Recount(connection, model, hold)
        differences = recount.differences()
        examples = list(islice(differences, _EXAMPLES))
        total = len(examples) + sum(1 for _ in differences)
    return CheckReport(
        ok=not total,
        texts=len(recount.ids),
        counts=sum(map(len, recount.counts.values())),
        differences=total,
        examples=examples,
    )
