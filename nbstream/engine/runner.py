"""One worker's engine: its replicas, and the doing of batches."""

import time
from contextlib import suppress

from nbstream.engine import refit
from nbstream.engine.classifying import classify_batch
from nbstream.engine.learning import Learning
from nbstream.engine.replica import Replica
from nbstream.errors import ModelError
from nbstream.store import keys, models, scripts, wire
from nbstream.store.connection import Redis
from nbstream.store.keys import Lane
from nbstream.store.lease import Lease, LeaseLostError

_FRESH_SECONDS = 0.25
_UNUSED_SECONDS = 3600


class Runner:
    def __init__(self, connection: Redis, worker: str) -> None:
        self._connection, self._worker = connection, worker
        self._replicas: dict[str, Replica] = {}
        self._used_at: dict[str, float] = {}

    def run(self, lane: Lane) -> None:
        """Do the oldest waiting batch of a lane, if there is one."""
        if (lease := Lease.claim(self._connection, self._worker, lane)) is None:
            return
        with suppress(LeaseLostError):
            if lane == "learn":
                Learning(lease, lambda: self._replica(lease), lambda: self.run("classify")).run()
            else:
                classify_batch(lease, lambda: self._replica(lease))
        lease.release()

    def tend_replicas(self) -> None:
        """Between batches: follow the log, ask for a refit that is due, and drop what is not needed."""
        for generation, replica in list(self._replicas.items()):
            if time.monotonic() - replica.caught_up_at < _FRESH_SECONDS:
                continue
            with suppress(LeaseLostError):
                if time.monotonic() - self._used_at[generation] < _UNUSED_SECONDS:
                    replica.catch_up()
                    if refit.is_stale(replica) and refit.has_time(replica, refit.Load.QUEUED):
                        self._request_refit(replica.model.name)
                    continue
            self._connection.hdel(keys.log_readers(generation), self._worker)
            del self._replicas[generation], self._used_at[generation]

    def _request_refit(self, model: str) -> None:
        if not self._connection.exists(keys.open_batches(model, "learn")):
            batch = wire.Batch.of([], refit="if_cheap")
            header = wire.Header.of("learn", batch, awaited=False)
            scripts.run(self._connection, "submit", model, wire.pack(header), wire.pack(batch))

    def _replica(self, lease: Lease) -> Replica:
        replica = self._replicas.get(lease.generation)
        if replica is None:
            try:
                model = models.load(self._connection, lease.model, lease.generation)
            except ModelError:
                if models.generation_of(self._connection, lease.model) != lease.generation:
                    raise LeaseLostError from None
                raise
            replica = self._replicas[lease.generation] = Replica(
                self._connection, self._worker, model
            )
        replica.model.name = lease.model  # an imported generation was built under another name
        self._used_at[lease.generation] = time.monotonic()
        return replica
