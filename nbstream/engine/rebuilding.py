"""Do the next piece of a rebuild: see `store.rebuilds`."""

from collections.abc import Callable, Mapping
from functools import cache, partial

from nbstream.core.errors import InputError, NbstreamError, OverloadedError
from nbstream.core.labels import label_key, labels_in, respelled
from nbstream.engine import history, refit
from nbstream.engine.change import Entries, LedgerChange
from nbstream.engine.replica import Replica
from nbstream.engine.steps import is_interruption, log_error
from nbstream.store import (
    commands,
    ledger,
    limits,
    models,
    rebuilds,
    room,
    thresholds,
    wire,
    writes,
)
from nbstream.store.errors import RestartedError, reason_of
from nbstream.store.hashes import Cursor, TooMuchTextError
from nbstream.store.lease import Lease
from nbstream.store.rebuilds import Rebuild

_MOST_IDS = 5000


class Rebuilding:
    """The batch must have the turn, so that the ledger holds still. `give_way` is called between steps."""

    def __init__(
        self,
        lease: Lease,
        rebuild: Rebuild,
        replica_of: Callable[[str], Replica],
        give_way: Callable[[], object],
    ) -> None:
        self._lease, self._rebuild, self._connection = lease, rebuild, lease.connection
        self._replica_of, self._give_way = replica_of, give_way
        self._most_bytes = room.sizes(self._connection, lease.model).characters // 2
        self._names = models.label_names(self._connection, lease.generation)

    def run(self) -> None:
        """Any learn batch brings the rebuild up to date with itself. Only the rebuild's own copies more."""
        lease, rebuild = self._lease, self._rebuild
        try:
            if rebuild.batch == lease.id and lease.row_by_row:
                raise NbstreamError("workers kept dying on it")
            self._catch_up()
            if rebuild.batch == lease.id and (rebuild.is_copied or self._copy_page()):
                self._switch()
        except Exception as error:
            if is_interruption(error):
                raise
            log_error(f"rebuilding model {lease.model} failed", error)
            reason = str(error) if isinstance(error, NbstreamError) else reason_of(error)
            rebuilds.abandon(self._connection, lease.model, rebuild.generation, reason)

    def _catch_up(self) -> None:
        lease, count = self._lease, _MOST_IDS
        while ids := rebuilds.behind(self._connection, lease.model, count):
            try:
                found = ledger.entries(self._connection, lease.generation, ids, self._most_bytes)
            except TooMuchTextError:
                count = len(ids) // 2
            else:
                wanted = {identifier: found.get(identifier) for identifier in ids}
                self._write(wanted, self._names, rebuilds.noting_caught_up(lease.model, ids))

    def _copy_page(self) -> bool:
        """Give whether that was the last."""
        lease = self._lease
        rebuild = self._rebuild
        memory = self._connection.memory(0)
        if 0 < limits.MEMORY_SHARE * memory.limit < memory.used:
            raise OverloadedError(
                "a rebuild needs room for a second copy of the model; raise Redis's maxmemory"
            )
        serving = models.load(self._connection, lease.model, lease.generation)
        try:
            page, cursor = rebuilds.next_page(self._connection, serving, rebuild, self._most_bytes)
        except RestartedError:  # Copying a text again changes nothing, so the scan can start over.
            page, cursor = rebuilds.next_page(
                self._connection, serving, rebuild._replace(cursor=Cursor()), self._most_bytes
            )
        # An import's entries hold their labels as they are spelled.
        self._write(
            page,
            {} if rebuild.is_import else self._names,
            rebuilds.noting_copied(lease.model, cursor),
        )
        return not cursor.place

    def _replica(self) -> Replica:
        replica = self._replica_of(self._rebuild.generation)
        replica.catch_up()
        return replica

    def _write(
        self, wanted: Entries, names: Mapping[str, str], noting: list[writes.Command]
    ) -> None:
        """Give these ids the `wanted` entries in the new generation, in one step with the `noting`."""
        self._give_way()
        lease, replica = self._lease, self._replica()
        lease.begin_rows()
        guard = replica.model.settings.label_guard(replica.names.values())
        keys = {}
        rename = cache(partial(respelled, names=replica.model.renamed))
        for label in dict.fromkeys(entry.label for entry in wanted.values() if entry):
            name = rename(respelled(label, names))
            try:
                keys[label] = label_key(guard.admit(name))
            except InputError as error:
                raise InputError(
                    f"a text has the label {', '.join(labels_in(name))!r}, but {error}"
                ) from None
        after = {
            i: new and history.with_labels(new, keys[new.label], rename)
            for i, new in wanted.items()
        }
        before = ledger.entries(self._connection, replica.model.generation, list(after))
        change = LedgerChange(replica, before, after, guard.names, {})
        with change.begin_commit(lease) as commit:
            logged = change.write(commit)
            commit.add(commands.packed(noting))
            lease.record([], wire.Reply(), commit.end, keep_failed={}, last=False)
        replica.note_own(logged)
        if (limit := replica.model.settings.keep_last) and noting:
            self._drop_oldest(replica.model.generation, limit)

    def _drop_oldest(self, generation: str, limit: int) -> None:
        while (excess := ledger.size(self._connection, generation) - limit) > 0:
            oldest = ledger.oldest_ids(self._connection, generation, min(excess, _MOST_IDS))
            self._write(dict.fromkeys(oldest), {}, [])

    def _targets(self, renamed: Mapping[str, str]) -> dict[str, float]:
        """Those of the generation that serves. A label that another is merged into keeps its own."""
        targets = thresholds.read(self._connection, self._lease.generation).targets
        by_rank = sorted(targets, key=lambda label: label_key(label) not in renamed)
        return {respelled(label, renamed): targets[label] for label in by_rank}

    def _switch(self) -> None:
        replica = self._replica()
        if limit := replica.model.settings.keep_last:  # A worker may have died before it did this.
            self._drop_oldest(replica.model.generation, limit)
            replica.catch_up()
        targets = self._targets(replica.model.renamed)
        if refit.is_stale(replica) or targets != replica.fit.targets:
            refit.record(self._lease, replica, refit.refit(replica, self._give_way, targets))
        rebuilds.switch(
            self._connection,
            self._lease.precondition(replica.model.generation),
            replica.model.settings,
        )
