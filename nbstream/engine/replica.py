"""A worker's copy of one model, kept up to date from the change log."""

import time
from collections import deque
from collections.abc import Callable

from nbstream.engine.loading import load
from nbstream.model.blend import Surprise
from nbstream.model.classifier import Classifier
from nbstream.store import log, models
from nbstream.store.connection import Connection
from nbstream.store.errors import RestartedError
from nbstream.store.fits import Fit, Progress
from nbstream.store.lease import LeaseLostError
from nbstream.store.models import Model
from nbstream.store.writes import LabelTotals
from nbstream.text.tokens import Tokeniser

_PAGES_BETWEEN_LOG_READS = 20
_FIXED_BYTES, _JIEBA_BYTES = 20_000, 50 << 20
_NOWHERE = log.Place(-1, b"")


class Replica:
    def __init__(self, connection: Connection, worker: str, model: Model) -> None:
        self.connection, self.model = connection, model
        self._worker = worker
        self.tokeniser = Tokeniser(model.settings, model.seed)
        self.classifier = Classifier(model.settings, self.tokeniser)
        self.labels: dict[str, LabelTotals] = {}
        self.fit = Fit()
        self.progress = Progress()
        #: How surprising the labels have been since the last fit.
        self.surprise = Surprise()
        #: The end of the log as far as `classifier` reflects it; None while that is incomplete.
        self.tip: bytes | None = None
        #: How far `classifier.counts` has followed the log.
        self.place = _NOWHERE
        self._loaded = False
        self._clock_offset = 0.0
        self._own: log.Change | None = None

    @property
    def texts(self) -> int:
        return sum(totals.texts for totals in models.each_text_once(self.labels))

    @property
    def names(self) -> dict[str, str]:
        """Each label's key and spelling."""
        return models.names_of(self.labels)

    @property
    def is_loaded(self) -> bool:
        return self._loaded and self.classifier.counts.is_whole

    @property
    def nbytes(self) -> int:
        """About how much memory it takes."""
        own = _JIEBA_BYTES * bool(self.model.settings.user_dict) + _FIXED_BYTES
        return self.classifier.counts.nbytes + self.classifier.scorer.nbytes + own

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
                    self._follow_log(self._take_in)
                break
            except (log.GapError, RestartedError):
                self._loaded = False
        if self.place.tip != before:
            self.classifier.update(self.labels, self.fit.blend)
        self.tip = self.place.tip

    def acknowledge(self) -> log.Head | None:
        """Tell Redis how far this replica has read, so that it can drop the log up to there."""
        return log.head(self.connection, self.model.generation, self._worker, self.place.position)

    def note_own(self, entry: log.Change | None) -> None:
        """This worker has just committed the log's next entry, if any, and so need not read it back."""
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
        """Read the counts while others write. The log then overwrites all that changed meanwhile."""
        self._loaded = False
        self.place = _NOWHERE
        meanwhile = deque[log.Change]()
        self.classifier = Classifier(self.model.settings, self.tokeniser)

        def put_aside(entry: log.Change) -> None:
            meanwhile.append(entry)
            self.place = entry.place

        self._follow_log(put_aside)
        for number, _ in enumerate(
            load(self.connection, self.model, self.classifier, list(self.labels)), 1
        ):
            if number % _PAGES_BETWEEN_LOG_READS == 0:
                self._follow_log(put_aside)
        while meanwhile:
            self._take_in(meanwhile.popleft())
        self._follow_log(self._take_in)
        self._loaded = True

    def _follow_log(self, take: Callable[[log.Change], None]) -> None:
        if (head := self.acknowledge()) is None:
            raise LeaseLostError  # The model was dropped, or a rebuild has replaced this generation.
        self._clock_offset = head.now - time.time()
        if self.place == _NOWHERE:
            self.place = head.end
        for entry in log.read(self.connection, self.model.generation, self.place, head.end):
            take(entry)
        self.labels = head.labels
        self.progress = head.progress
        self.fit = head.fit
        self.surprise = head.surprise
