"""Learn a batch: plan each step, wait for the batch's turn, commit."""

import math
import time
from collections.abc import Callable

from nbstream.core.labels import label_key
from nbstream.core.rows import text_id
from nbstream.engine import refit
from nbstream.engine.plan import ALL_NEW, Plan, read_view
from nbstream.engine.rebuilding import Rebuilding
from nbstream.engine.replica import Replica
from nbstream.engine.steps import Rows, cut, is_interruption, log_error, work_through
from nbstream.model.counts import NegativeCountError
from nbstream.store import rebuilds, wire
from nbstream.store.lease import Lease, LeaseLostError, Turn
from nbstream.text.fingerprint import fingerprints, in_holdout

# Redis serves nobody else during a commit. This much text keeps one near 100 ms or, while callers wait
# for predictions, 50 ms. A longer one writes fewer counts per text.
_STEP_BYTES, _SHORT_STEP_BYTES = 750_000, 350_000
# A model under both of these learns the rest of a batch before its holdout texts are scored.
_SMALL_MODEL_BATCHES, _SMALL_MODEL_TEXTS = 3, 9000
_BULK_ROWS = 1000
_TURN_SECONDS = 0.1  # After this long, a batch of several steps lets another model go first.


class Learning:
    """One worker's run at one learn batch.

    `replica_of` gives the replica of one of the model's generations. `classify` does a waiting
    classify batch.
    """

    def __init__(
        self, lease: Lease, replica_of: Callable[[str], Replica], classify: Callable[[], None]
    ) -> None:
        self._lease, self._replica_of, self._classify = lease, replica_of, classify
        self._texts = list(lease.batch.texts)
        given = zip(lease.batch.ids or [None] * lease.size, self._texts, strict=False)
        self._ids = [identifier or text_id(text) for identifier, text in given]
        self._plans: dict[int, Plan] = {}  # They go by their first row.
        self._needing_no_fit: set[int] = set()
        self._turn = Turn(go=False)
        self._has_turn_since = math.inf
        self._step_bytes = _SHORT_STEP_BYTES if lease.in_demand else _STEP_BYTES

    def run(self) -> None:
        lease = self._lease
        if lease.pending():
            work_through(lease, self._divide, self._attempt, self._give_up)
        if lease.closed:
            return
        self._await_turn()
        self._make_way()
        rebuild = (
            rebuilds.current(lease.connection, lease.model) if self._turn.is_rebuilding else None
        )
        if rebuild:
            Rebuilding(lease, rebuild, self._replica_of, self._has_turn).run()
            self._await_turn()
        if lease.batch.targets:
            self._set_targets()
        elif lease.batch.refit != "no" and not (rebuild and rebuild.batch == lease.id):
            self._refit(forced=lease.batch.refit == "yes")
        reply = wire.Reply()
        if lease.batch.curves:
            curves = refit.curves(self._current_replica(), self._has_turn)
            reply.inspection = curves.model_dump_json()
        self._record_only([], reply, last=True)

    def _replica(self) -> Replica:
        return self._replica_of(self._lease.generation)

    def _current_replica(self) -> Replica:
        replica = self._replica()
        replica.catch_up(self._lease.tip)
        return replica

    def _ids_of(self, rows: Rows) -> list[str]:
        return list(map(self._ids.__getitem__, rows))

    def _divide(self, rows: Rows) -> list[Rows]:
        """Cut the rows into steps. If another batch is ahead, plan them meanwhile.

        Redis answers nothing during that one's commit, so these plans must not ask it anything.
        """
        lease, replica = self._lease, self._replica()
        replica.take_in_own()
        if not (lease.rows_ahead and replica.is_loaded):
            replica.catch_up(lease.tip)
        keep_last, groups = replica.model.settings.keep_last, [rows]
        small = min(_SMALL_MODEL_BATCHES * len(rows), _SMALL_MODEL_TEXTS)
        # After a crash, no text may be touched before `begin_rows`.
        looks_ahead = not (keep_last or lease.has_crashed)
        if keep_last:  # The holdout must be scored by a model of about the same age.
            groups = list(cut(rows, [1] * len(rows), max(50, keep_last // 4)))
        elif looks_ahead and replica.texts + lease.rows_ahead < small:
            groups = self._sampled_last(replica, rows)
            self._needing_no_fit.update(groups[0])
        sizes = lease.batch.texts.sizes.tolist()
        steps = [
            step
            for own in groups
            for step in cut(own, map(sizes.__getitem__, own), self._step_bytes)
        ]
        if looks_ahead and lease.rows_ahead and not lease.batch.actions:
            self._plans = {s[0]: Plan(lease, replica, s, self._ids_of(s), ALL_NEW) for s in steps}
        return steps

    def _sampled_last(self, replica: Replica, rows: Rows) -> list[Rows]:
        """Let a small model learn the rest of the batch before it is scored, keeping each id's order."""
        ids, textless = self._ids, set(self._lease.batch.actions)
        tokens = replica.tokeniser([self._texts[row] for row in rows])
        sampled = in_holdout(fingerprints(tokens), replica.model.settings.holdout).tolist()
        early = {
            ids[row] for row, held in zip(rows, sampled, strict=True) if not held or row in textless
        }
        return [[row for row in rows if (ids[row] in early) == first] for first in (True, False)]

    def _attempt(self, rows: Rows, last: bool) -> None:
        lease = self._lease
        replica = self._replica()
        ids = self._ids_of(rows)
        plan = self._plans.pop(rows[0], None)
        self._await_turn()
        self._make_way()
        self._has_turn_since = min(self._has_turn_since, time.monotonic())
        if rows[0] not in self._needing_no_fit and self._refit():
            self._make_way()
        replica.catch_up(lease.tip)
        # Rows that relabel or forget much text raise here, and `work_through` halves them.
        view = read_view(lease, replica, ids, 2 * self._step_bytes)
        if plan is None or not plan.holds(rows, view, replica.labels):
            lease.begin_rows()
            plan = Plan(lease, replica, rows, ids, view)
        try:
            plan.record(last=last and not self._turn.is_rebuilding, may_refit=self._may_refit())
        except NegativeCountError:
            planned_at = replica.tip
            replica.catch_up()
            # The counts were out of date, as after a failover, and not wrong.
            if replica.tip != planned_at:
                raise LeaseLostError from None
            raise

    def _make_way(self) -> None:
        """Put the batch back if it has had its share while another model waits. Call it after a step."""
        if (
            self._turn.is_other_model_waiting
            and time.monotonic() - self._has_turn_since > _TURN_SECONDS
        ):
            raise LeaseLostError

    def _give_up(self, rows: Rows, reason: str, last: bool) -> None:
        self._await_turn()
        self._record_only(rows, wire.Reply(dict.fromkeys(rows, reason)), last=last)

    def _has_turn(self) -> bool:
        """Ask for the turn, and let a waiting classify batch go first either way."""
        self._turn = self._lease.turn()
        if self._turn.is_classify_waiting:
            self._classify()
        return self._turn.go

    def _load(self) -> refit.Load:
        turn = self._turn
        if (turn.is_followed or self._lease.rows_ahead) and self._lease.size >= _BULK_ROWS:
            return refit.Load.BULK
        has_queue = turn.is_followed or turn.is_classify_waiting or turn.is_other_model_waiting
        return refit.Load(has_queue or self._lease.batch.is_shared)

    def _may_refit(self) -> bool:
        """Whether the batch is to refit after its rows, if they call for that."""
        asked = self._lease.batch.refit
        return asked != "no" and self._has_time_to_refit(forced=asked == "yes")

    def _has_time_to_refit(self, *, forced: bool) -> bool:
        return forced or refit.has_time(self._replica(), self._load())

    def _await_turn(self) -> None:
        started = time.monotonic()
        while not self._has_turn():
            time.sleep(0.0005 if time.monotonic() - started < 0.5 else 0.02)

    def _refit(self, *, forced: bool = False) -> bool:
        """Refit if that is due, and give whether it was done."""
        try:
            replica = self._current_replica()
            has_time = self._has_time_to_refit(forced=forced)
            if not (has_time and refit.is_stale(replica, thrifty=not forced)):
                return False
            refit.record(self._lease, replica, refit.refit(replica, self._has_turn))
        except Exception as error:
            if is_interruption(error):
                raise
            # The old blend still works, and no row is at fault.
            log_error(f"refitting model {self._lease.model} failed", error)
            return False
        return True

    def _set_targets(self) -> None:
        replica = self._current_replica()
        given = [*replica.fit.targets.items(), *self._lease.batch.targets.items()]
        every = {label_key(label): (label, target) for label, target in given}
        targets = {label: target for label, target in every.values() if target}
        refit.record(self._lease, replica, refit.refit(replica, self._has_turn, targets))

    def _record_only(self, rows: Rows, reply: wire.Reply, *, last: bool) -> None:
        """A step that changes nothing in the model: it fails `rows`, or just closes."""
        with self._lease.begin_commit() as commit:
            self._lease.record(rows, reply, commit.end, keep_failed=reply.failures, last=last)
