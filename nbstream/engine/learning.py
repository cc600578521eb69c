"""Learn a batch: plan each step, wait for the batch's turn, commit."""

import time
from collections.abc import Callable, Iterator

from nbstream.engine import refit
from nbstream.engine.plan import Plan, ids_of, read_facts, usual_facts
from nbstream.engine.replica import Replica
from nbstream.engine.steps import INTERRUPTIONS, Rows, cut, log_error, work_through
from nbstream.store import wire
from nbstream.store.lease import Lease
from nbstream.text.fingerprint import fingerprints, in_holdout

# Redis serves nobody else during a commit. This much text keeps one near 100 ms.
_STEP_BYTES = {"auto": 300_000, "multinomial": 900_000, "complement": 900_000}
# A model under both of these learns the rest of a batch before its holdout texts are scored.
_SMALL_MODEL_BATCHES, _SMALL_MODEL_TEXTS = 3, 9000
_HANDOVER_SECONDS_PER_ROW = 1e-6


class Learning:
    """One worker's run at one learn batch. `classify` does a waiting classify batch."""

    def __init__(
        self, lease: Lease, replica: Callable[[], Replica], classify: Callable[[], None]
    ) -> None:
        self._lease, self._replica, self._classify = lease, replica, classify
        self._plans_ahead = False

    def run(self) -> None:
        work_through(self._lease, self._divide, self._attempt, self._give_up)
        if not self._lease.closed:
            self._await_turn()
            self._refit(forced=self._lease.batch.refit == "yes")
            self._record_only([], last=True)

    def _divide(self, rows: Rows) -> Iterator[Rows]:
        replica, texts = self._replica(), self._lease.batch.texts
        replica.catch_up(self._lease.tip)
        small = min(_SMALL_MODEL_BATCHES * len(rows), _SMALL_MODEL_TEXTS)
        settings, groups = replica.model.settings, [rows]
        if settings.keep_last:  # the holdout must be scored by a model of about the same age
            groups = list(cut(rows, [1] * len(rows), max(50, settings.keep_last // 4)))
        elif self._lease.has_crashed:
            pass  # no text may be touched before `begin_rows`
        elif replica.texts >= small or not self._lease.batch.scored:
            self._plans_ahead = self._lease.is_behind and None not in texts
        else:
            groups = self._sampled_last(replica, rows)
        for group in groups:
            sizes = (len((texts[row] or "").encode()) for row in group)
            yield from cut(group, sizes, _STEP_BYTES[settings.algorithm])

    def _sampled_last(self, replica: Replica, rows: Rows) -> list[Rows]:
        """Let a small model learn the rest of the batch before it is scored, keeping each id's order."""
        batch = self._lease.batch
        tokens = replica.tokeniser([batch.texts[row] or "" for row in rows])
        sampled = in_holdout(fingerprints(tokens), replica.model.settings.holdout).tolist()
        numbered = list(zip(rows, ids_of(batch, rows), sampled, strict=True))
        early = {i for row, i, held in numbered if not held or batch.texts[row] is None}
        return [
            [row for row, identifier, _ in numbered if identifier in early],
            [row for row, identifier, _ in numbered if identifier not in early],
        ]

    def _attempt(self, rows: Rows, last: bool) -> None:
        lease, replica = self._lease, self._replica()
        ids, plan = ids_of(lease.batch, rows), None
        if self._plans_ahead:
            # Redis answers nothing during another worker's commit, so this plan must not ask it.
            plan, self._plans_ahead = Plan(lease, replica, rows, ids, usual_facts(replica)), False
        self._await_turn()
        if plan:
            # The worker that has just committed needs Redis for a moment, to fetch its next batch.
            time.sleep(_HANDOVER_SECONDS_PER_ROW * len(rows))
        if plan is None or refit.is_due(replica):
            self._refit()
        facts = read_facts(lease, replica, ids)
        if plan is None or plan.facts != facts:
            replica.catch_up(lease.tip)
            lease.begin_rows()
            plan = Plan(lease, replica, rows, ids, facts)
        plan.record(last=last and lease.batch.refit == "no")

    def _give_up(self, rows: Rows, reason: str, last: bool) -> None:
        self._await_turn()
        self._record_only(rows, reason, last=last)

    def _has_turn(self) -> bool:
        """Ask for the turn, and let a waiting classify batch go first either way."""
        turn = self._lease.turn()
        if turn.classify_waiting:
            self._classify()
        return turn.go

    def _await_turn(self) -> None:
        started = time.monotonic()
        while not self._has_turn():
            time.sleep(0.0005 if time.monotonic() - started < 0.2 else 0.02)

    def _refit(self, *, forced: bool = False) -> None:
        try:
            replica = self._replica()
            replica.catch_up(self._lease.tip)
            if not (refit.is_stale(replica) if forced else refit.is_due(replica)):
                return
            state = refit.refit(replica, self._has_turn)
        except INTERRUPTIONS:
            raise
        except Exception as error:  # noqa: BLE001  # the old blend still works, and no row is at fault
            log_error(f"refitting model {self._lease.model} failed", error)
        else:
            self._record_only([], state=state, last=False)
            replica.catch_up()

    def _record_only(
        self, rows: Rows, reason: str = "", *, state: list[str] | None = None, last: bool
    ) -> None:
        """A step that changes no count: it fails `rows`, or stores a blend, or just closes."""
        failures = dict.fromkeys(rows, reason)
        writes = [wire.pack(wire.Commit(self._lease.generation, state=state or [])), wire.pack([])]
        self._lease.record(rows, wire.Reply(failures), writes, keep_failed=failures, last=last)
