"""A worker's copy of one model, kept up to date from the change log."""

import time

import msgspec

from nbstream.model.blend import Blend
from nbstream.model.classifier import Classifier
from nbstream.store import keys, ledger, models, scripts
from nbstream.store.connection import Redis
from nbstream.store.lease import LeaseLostError
from nbstream.store.models import Model
from nbstream.store.wire import LabelTotals
from nbstream.text.tokens import Tokeniser

_PAGES_BETWEEN_LOG_READS = 20
_decode_changes = msgspec.msgpack.Decoder(list[tuple[str, list[str], list[int]]]).decode


class Fit(msgspec.Struct):
    """The blend, the model's `changes` and `texts` when it was fitted, and when the next may be."""

    blend: Blend | None = None
    changes: int = 0
    texts: int = 0
    next_at: float = 0


class _LogGapError(Exception):
    """The log no longer reaches back to this replica."""


class Replica:
    def __init__(self, connection: Redis, worker: str, model: Model) -> None:
        self.connection, self.model = connection, model
        self._worker = worker
        self.tokeniser = Tokeniser(model.settings)
        self.classifier = Classifier(model.settings, self.tokeniser)
        self.labels: dict[str, LabelTotals] = {}
        self.fit = Fit()
        self.changes = self.removals = 0
        self.caught_up_at = 0.0
        #: The end of the log as far as `classifier` reflects it; None while that is incomplete.
        self.tip: bytes | None = None
        self._read_tip: bytes | None = None
        self._position = -1
        self._loaded = False
        self._clock_offset = 0.0

    @property
    def texts(self) -> int:
        return sum(totals.texts for totals in self.labels.values())

    def now(self) -> float:
        """The time by Redis's clock, which all workers share."""
        return time.time() + self._clock_offset

    def catch_up(self, tip: bytes | None = None) -> None:
        """Reflect every commit so far. `tip`, if the caller has just seen it, may spare the asking."""
        if tip is not None and tip == self.tip:
            return
        before, self.tip = self.tip, None
        while True:
            try:
                if not self._loaded or self.classifier.counts.is_wasteful:
                    before = None
                    self._load()
                self._follow_log()
                break
            except _LogGapError:
                self._loaded = False
        if self._read_tip != before:
            self.classifier.update(self.labels, self.fit.blend)
        self.tip, self.caught_up_at = self._read_tip, time.monotonic()

    def _load(self) -> None:
        """Scan the counts while others write: the log then overwrites whatever was read too early."""
        self._loaded, self._position = False, -1
        self.classifier = Classifier(self.model.settings, self.tokeniser)
        self._follow_log()
        for label in list(self.labels):
            pages = ledger.pages(self.connection, keys.counts(self.model.generation, label))
            for number, page in enumerate(pages, 1):
                names = b"\n".join(page).decode().split("\n")
                self.classifier.counts.store(label, names, list(map(int, page.values())))
                if number % _PAGES_BETWEEN_LOG_READS == 0:
                    self._follow_log()
        self._loaded = True

    def _follow_log(self) -> None:
        reply = scripts.run(
            self.connection, "follow_log", self.model.generation, self._worker, self._position
        )
        if reply is None:
            raise LeaseLostError  # the model was dropped, or replaced by an import
        now, (position, tip, changes, removals, fit), labels, entries = reply
        if self._position < 0:
            self._position, self._read_tip = int(position or 0), tip
        for entry_id, flat in entries:
            entry = scripts.as_dict(flat)
            if entry["after"] != self._read_tip:
                raise _LogGapError
            for label, names, counts in _decode_changes(entry["changes"]):
                self.classifier.counts.store(label, names, counts)
            self._position, self._read_tip = int(entry_id.partition(b"-")[0]), entry["tip"]
        if self._read_tip != tip:
            raise _LogGapError
        self._clock_offset = float(now) - time.time()
        self.labels = models.decode_labels(scripts.as_dict(labels))
        self.changes, self.removals = int(changes or 0), int(removals or 0)
        self.fit = msgspec.json.decode(fit, type=Fit) if fit else Fit()
