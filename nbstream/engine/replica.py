"""A worker's copy of one model, kept up to date from the change log."""

import time

import msgspec
import numpy as np

from nbstream.model.blend import Blend, Surprise
from nbstream.model.classifier import Classifier
from nbstream.store import keys, ledger, log, models, scripts
from nbstream.store.connection import Redis, RestartedError, on_one_server
from nbstream.store.lease import LeaseLostError
from nbstream.store.models import Model
from nbstream.store.wire import LabelTotals
from nbstream.text.tally import NamedCounts
from nbstream.text.tokens import Tokeniser

_PAGES_BETWEEN_LOG_READS = 20
_NOWHERE = log.Place(-1, b"")


class Progress(msgspec.Struct, frozen=True):
    """How many texts a model has ever taken in or given up, and how many labels were taken back.

    `skew` sums, over the chosen texts, the millionths by which each made its label grow.
    """

    changes: int = 0
    retracted: int = 0
    skew: int = 0


class Fit(msgspec.Struct):
    """The blend in use, and the steady one that it was made from.

    `at` is the model's progress at this fit, and `steady_at` at the steady one's, when it held
    `texts` texts. This fit took `seconds`, and busy workers put the next off until `next_at`.
    """

    blend: Blend | None = None
    at: Progress = Progress()
    steady: Blend | None = None
    steady_at: Progress = Progress()
    texts: int = 0
    next_at: float = 0
    seconds: float = 0


class Replica:
    def __init__(self, connection: Redis, worker: str, model: Model) -> None:
        self.connection, self.model = connection, model
        self._worker = worker
        self.tokeniser = Tokeniser(model.settings)
        self.classifier = Classifier(model.settings, self.tokeniser)
        self.labels: dict[str, LabelTotals] = {}
        self.fit = Fit()
        self.progress = Progress()
        #: How surprising the labels have been since the last fit.
        self.surprise = Surprise()
        self.caught_up_at = 0.0
        #: The end of the log as far as `classifier` reflects it; None while that is incomplete.
        self.tip: bytes | None = None
        #: How far `classifier.counts` has followed the log.
        self.place = _NOWHERE
        self._loaded = False
        self._clock_offset = 0.0
        self._own: log.Change | None = None

    @property
    def texts(self) -> int:
        return sum(totals.texts for totals in self.labels.values())

    @property
    def is_loaded(self) -> bool:
        return self._loaded and self.classifier.counts.is_whole

    def now(self) -> float:
        """The time by Redis's clock, which all workers share."""
        return time.time() + self._clock_offset

    def catch_up(self, tip: bytes | None = None) -> None:
        """Reflect every commit so far. `tip`, if the caller has just seen it, may spare the asking."""
        if tip is not None and tip == self.tip and self.is_loaded:
            return
        before, self.tip = self.tip, None
        self.take_in_own()
        while True:
            try:
                if not self.is_loaded or self.classifier.counts.is_wasteful:
                    before = None
                    self._load()
                else:
                    self._follow_log()
                break
            except (log.GapError, RestartedError):
                self._loaded = False
        if self.place.tip != before:
            self.classifier.update(self.labels, self.fit.blend)
        self.tip, self.caught_up_at = self.place.tip, time.monotonic()

    def note_own(self, entry: log.Change) -> None:
        """This worker has just committed the log's next entry, so need not read it back."""
        self._own = entry

    def take_in_own(self) -> None:
        """Do the part of catching up that needs no answer from Redis."""
        own, self._own = self._own, None
        if own and self.is_loaded and own.after == self.place:
            self.tip = None
            self._take_in(own)
        self.classifier.counts.settle()

    def _take_in(self, entry: log.Change) -> None:
        self.classifier.counts.store(entry.counts)
        self.place = entry.place

    def _load(self) -> None:
        """Scan the counts while others write: the log then overwrites whatever was read too early."""
        self._loaded, self.place = False, _NOWHERE
        self.classifier = Classifier(self.model.settings, self.tokeniser)
        with on_one_server(self.connection):
            self._follow_log()
            for label in list(self.labels):
                self._scan(label)
            self._follow_log()
        self._loaded = True

    def _scan(self, label: str) -> None:
        pages = ledger.pages(self.connection, keys.counts(self.model.generation, label))
        for number, page in enumerate(pages, 1):
            names = b"\n".join([*page, b""])
            counts = np.fromiter(map(int, page.values()), np.int64, len(page))
            self.classifier.counts.store(NamedCounts({label: len(page)}, names, counts))
            if number % _PAGES_BETWEEN_LOG_READS == 0:
                self._follow_log()

    def _follow_log(self) -> None:
        connection, generation = self.connection, self.model.generation
        reply = scripts.run(connection, "follow_log", generation, self._worker, self.place.position)
        if reply is None:
            raise LeaseLostError  # the model was dropped, or replaced by an import
        now, (position, tip, fit, surprise, *progress), labels = reply
        self._clock_offset = float(now) - time.time()
        end = log.Place(int(position or 0), tip)
        if self.place == _NOWHERE:
            self.place = end
        for entry in log.read(connection, generation, self.place, end):
            self._take_in(entry)
        self.labels = models.decode_labels(scripts.as_dict(labels))
        self.progress = Progress(*(int(total or 0) for total in progress))
        self.surprise = msgspec.json.decode(surprise or b"{}", type=Surprise)
        self.fit = msgspec.json.decode(fit, type=Fit) if fit else Fit()
