"""A worker's replicas, kept within a budget of memory."""

import time
from collections import OrderedDict
from collections.abc import Collection, Iterator
from contextlib import suppress

from nbstream.core.errors import MissingModelError
from nbstream.engine import refit
from nbstream.engine.replica import Replica
from nbstream.store import log, models
from nbstream.store.connection import Connection
from nbstream.store.lease import LeaseLostError

_UNUSED_SECONDS = 3600


class Replicas:
    """Over `budget` bytes, those least recently used lose their caches, and then go. The last used stays."""

    def __init__(self, connection: Connection, worker: str, budget: int) -> None:
        self._connection, self._worker, self._budget = connection, worker, budget
        self._by_use = OrderedDict[str, Replica]()
        self._used_at: dict[str, float] = {}
        self._sizes: dict[str, int] = {}
        #: The generations that have been used or have changed since they were last tended.
        self._touched: set[str] = set()
        self._unmeasured: set[str] = set()

    def get(self, model: str, generation: str) -> Replica:
        if generation not in self._by_use:
            try:
                loaded = models.load(self._connection, model, generation)
            except MissingModelError:
                if models.generation_of(self._connection, model) == generation:
                    raise
                raise LeaseLostError from None
            self._by_use[generation] = Replica(self._connection, self._worker, loaded)
        self._by_use.move_to_end(generation)
        self._used_at[generation] = time.monotonic()
        self._touched.add(generation)
        self._unmeasured.add(generation)
        return self._by_use[generation]

    def keep_to_budget(self) -> None:
        while self._unmeasured:
            generation = self._unmeasured.pop()
            self._sizes[generation] = self._by_use[generation].nbytes
        if (excess := sum(self._sizes.values()) - self._budget) <= 0:
            return
        *older, last = self._by_use
        for generation in older:
            if excess > 0:
                excess -= self._drop_caches(generation)
        for generation in older:
            if excess > 0:
                excess -= self._sizes[generation]
                self._drop(generation)
        if excess > 0:
            self._drop_caches(last)

    def tend(self, unread_logs: Collection[str], serving: Collection[str]) -> Iterator[str]:
        """Follow the logs that have entries, and drop what is gone or unused. Yield models to refit."""
        for generation, used_at in list(self._used_at.items()):
            if time.monotonic() - used_at > _UNUSED_SECONDS:
                self._drop(generation)
            elif generation in unread_logs or generation not in serving:
                self._follow(generation)
        for generation in self._touched.intersection(serving):
            replica = self._by_use[generation]
            if not (replica.is_loaded and refit.is_stale(replica)):
                self._touched.remove(generation)
            elif (
                self._follow(generation)
                and refit.is_stale(replica)
                and refit.has_time(replica, refit.Load.QUEUED)
            ):
                yield replica.model.name
        self.keep_to_budget()

    def _follow(self, generation: str) -> bool:
        """Give whether the replica is still kept."""
        replica = self._by_use[generation]
        with suppress(LeaseLostError):
            if replica.is_loaded:
                replica.catch_up()
                replica.acknowledge()
                self._touched.add(generation)
                self._unmeasured.add(generation)
                return True
        self._drop(generation)
        return False

    def _drop_caches(self, generation: str) -> int:
        """Give the bytes freed."""
        replica, before = self._by_use[generation], self._sizes[generation]
        replica.classifier.scorer.drop_caches()
        self._sizes[generation] = replica.nbytes
        return before - replica.nbytes

    def _drop(self, generation: str) -> None:
        del self._by_use[generation], self._used_at[generation]
        self._sizes.pop(generation, None)
        self._touched.discard(generation)
        self._unmeasured.discard(generation)
        log.stop_reading(self._connection, generation, self._worker)
