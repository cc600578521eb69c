"""One worker's engine: it takes batches and does them."""

import logging
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from nbstream.core.rows import QueueName
from nbstream.engine.classifying import classify_batch
from nbstream.engine.learning import Learning
from nbstream.engine.replicas import Replicas
from nbstream.store import batches, wire
from nbstream.store.connection import Connection
from nbstream.store.lease import Lease, LeaseLostError, SuspendedError
from nbstream.store.models import UnknownVersionError

logger = logging.getLogger(__name__)

_DECLINE_SECONDS = 10


class Runner:
    """It serves `queues` in turn, with replicas of at most `budget` bytes in all."""

    def __init__(
        self, connection: Connection, worker: str, queues: Sequence[QueueName], budget: int
    ) -> None:
        self._connection, self._queues = connection, list(queues)
        self._claimant = wire.Claimant(worker)
        self._replicas = Replicas(connection, worker, budget)

    def run_next(self) -> bool:
        """Do a batch and give True. If none is waiting, ask for the bell to be rung when one is."""
        if (
            lease := Lease.claim(self._connection, self._claimant, self._queues, listens=True)
        ) is None:
            return False
        self._queues.sort(key=lease.queue.__eq__)
        self._run(lease)
        self._replicas.keep_to_budget()
        return True

    def tend(self, unread_logs: Collection[str], serving: Collection[str]) -> None:
        """Between batches, keep the replicas up to date, and ask for the refits that are due."""
        declined = self._claimant.declined
        self._claimant.declined = {
            model: until for model, until in declined.items() if until > time.monotonic()
        }
        for model in self._replicas.tend(unread_logs, serving):
            if not batches.are_open(self._connection, model, "learn"):
                batch = wire.Batch.of([], refit="yes")
                header = wire.Header.of(
                    "learn", batch, packed := wire.pack(batch), 0, awaited=False
                )
                batches.submit(self._connection, model, header, packed)

    def _run(self, lease: Lease) -> None:
        replica_of, refusal = partial(self._replicas.get, lease.model), ""
        try:
            lease.read()
            if lease.queue == "learn":
                Learning(lease, replica_of, self._classify_meanwhile).run()
            else:
                classify_batch(lease, partial(replica_of, lease.generation))
        except LeaseLostError:
            pass
        except UnknownVersionError as error:
            logger.warning("Left to another worker: %s", refusal := str(error))
            self._claimant.declined[lease.model] = time.monotonic() + _DECLINE_SECONDS
        lease.release(refusal)

    def _classify_meanwhile(self) -> None:
        with suppress(SuspendedError):
            if "classify" in self._queues and (
                lease := Lease.claim(self._connection, self._claimant, ["classify"])
            ):
                self._run(lease)
