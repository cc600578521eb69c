"""Recount the ledger and compare it with what is stored."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from nbstream.core.reports import CheckReport
from nbstream.model.tally import Tally
from nbstream.store import counts, ledger, models
from nbstream.store.connection import Connection
from nbstream.store.models import Model
from nbstream.text.fingerprint import copy_fields
from nbstream.text.tokens import Tokeniser

_EXAMPLES = 10
_TOTALS = ("rows", "texts", "words")


class _Recount:
    def __init__(self, connection: Connection, model: Model, hold: Callable[[], None]) -> None:
        self._connection, self._model, self._hold = connection, model, hold
        self.counts: dict[str, dict[str, int]] = defaultdict(dict)
        self.totals: dict[str, Counter[str]] = defaultdict(Counter)
        self.copies: Counter[str] = Counter()
        self.ids: set[str] = set()
        tokeniser = Tokeniser(model.settings)
        for page in ledger.pages(connection, model.generation):
            hold()
            entries = [entry for i, entry in page.items() if i not in self.ids]
            self.ids.update(page)
            tokens = tokeniser([entry.text for entry in entries])
            counted = Tally(
                model.settings,
                tokens,
                [entry.label for entry in entries],
                tags=ledger.tags_of(entries, model.settings),
            )
            self.copies.update(copy_fields(counted.fingerprints))
            for label, own in counted.labels.items():
                self.totals[label].update({total: getattr(own, total) for total in _TOTALS})
            for label, changes in counted.named().by_label():
                sums = self.counts[label]
                for name, count in changes.items():
                    sums[name] = sums.get(name, 0) + count

    def differences(self) -> Iterator[str]:
        generation = self._model.generation
        stored = models.labels(self._connection, generation)
        for label in sorted(stored.keys() | self.totals.keys()):
            for total in _TOTALS:
                found = getattr(stored.get(label), total, 0)
                expected = self.totals[label][total]
                if found != expected:
                    yield f"{total} of label {label!r}: stored {found}, recounted {expected}"
            yield from self._compare(
                f"label {label!r}",
                counts.of_label(self._connection, generation, label),
                self.counts[label],
            )
        yield from self._compare(
            "fingerprints", counts.of_fingerprints(self._connection, generation), self.copies
        )
        aged = ledger.size_by_age(self._connection, generation)
        if self._model.settings.keep_last and aged != len(self.ids):
            yield f"texts listed by age: stored {aged}, recounted {len(self.ids)}"

    def _compare(
        self, what: str, pages: Iterator[dict[bytes, bytes]], expected: Mapping[str, int]
    ) -> Iterator[str]:
        stored: dict[str, int | str] = {}
        for page in pages:
            self._hold()
            for field, count in page.items():
                stored[field.decode(errors="replace")] = (
                    int(count) if count.isdigit() else repr(count)
                )
        if stored != expected:
            for feature in stored.keys() | expected.keys():
                if stored.get(feature) != expected.get(feature):
                    found = stored.get(feature, "none")
                    wanted = expected.get(feature, "none")
                    yield f"{feature!r} under {what}: stored {found}, recounted {wanted}"


def check(connection: Connection, model: Model) -> CheckReport:
    warm = Tokeniser(model.settings)([""])
    Tally(model.settings, warm, [""]).named()  # Any compiling is done before commits are held back.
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
