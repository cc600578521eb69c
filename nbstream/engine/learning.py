"""Learn a batch: plan each step, wait for the batch's turn, commit."""

import time
from collections.abc import Callable

import msgspec

from nbstream.engine import refit
from nbstream.engine.plan import ALL_NEW, Plan, read_facts
from nbstream.engine.replica import Fit, Replica
from nbstream.engine.steps import INTERRUPTIONS, Rows, cut, log_error, work_through
from nbstream.rows import text_id
from nbstream.store import log, wire
from nbstream.store.lease import Lease
from nbstream.text.fingerprint import fingerprints, in_holdout
from nbstream.text.tally import NO_COUNTS

# Redis serves nobody else during a commit. This much text keeps one near 100 ms or, while callers wait
# for predictions, 50 ms. A longer one writes fewer counts per text.
_STEP_BYTES, _SHORT_STEP_BYTES = 750_000, 350_000
# A model under both of these learns the rest of a batch before its holdout texts are scored.
_SMALL_MODEL_BATCHES, _SMALL_MODEL_TEXTS = 3, 9000
_BULK_ROWS = 1000


class Learning:
    """One worker's run at one learn batch. `classify` does a waiting classify batch."""

    def __init__(
        self, lease: Lease, replica: Callable[[], Replica], classify: Callable[[], None]
    ) -> None:
        self._lease, self._replica, self._classify = lease, replica, classify
        self._texts = list(lease.batch.texts)
        given = zip(lease.batch.ids or [None] * lease.size, self._texts, strict=False)
        self._ids = [identifier or text_id(text) for identifier, text in given]
        self._plans: dict[int, Plan] = {}  # by their first row
        self._needing_no_fit: set[int] = set() if lease.batch.scored else set(range(lease.size))
        self._load = refit.Load.NONE
        self._step_bytes = _SHORT_STEP_BYTES if lease.in_demand else _STEP_BYTES

    def run(self) -> None:
        work_through(self._lease, self._divide, self._attempt, self._give_up)
        if not self._lease.closed:
            self._await_turn()
            self._refit(forced=self._lease.batch.refit == "yes")
            self._record_only([], last=True)

    def _ids_of(self, rows: Rows) -> list[str]:
        return list(map(self._ids.__getitem__, rows))

    def _divide(self, rows: Rows) -> list[Rows]:
        """Also plans the steps, if another batch is ahead.

        Redis answers nothing during that one's commit, so those plans must not ask it.
        """
        lease, replica = self._lease, self._replica()
        replica.take_in_own()
        if not (lease.rows_ahead and replica.is_loaded):
            replica.catch_up(lease.tip)
        keep_last, groups = replica.model.settings.keep_last, [rows]
        small = min(_SMALL_MODEL_BATCHES * len(rows), _SMALL_MODEL_TEXTS)
        # After a crash, no text may be touched before `begin_rows`.
        looks_ahead = not (keep_last or lease.has_crashed)
        if keep_last:  # the holdout must be scored by a model of about the same age
            groups = list(cut(rows, [1] * len(rows), max(50, keep_last // 4)))
        elif looks_ahead and lease.batch.scored and replica.texts + lease.rows_ahead < small:
            groups = self._sampled_last(replica, rows)
            self._needing_no_fit.update(groups[0])
        sizes = lease.batch.texts.sizes()
        steps = [
            step
            for own in groups
            for step in cut(own, map(sizes.__getitem__, own), self._step_bytes)
        ]
        for step in steps if looks_ahead and lease.rows_ahead and not lease.batch.textless else ():
            self._plans[step[0]] = Plan(lease, replica, step, self._ids_of(step), ALL_NEW)
        return steps

    def _sampled_last(self, replica: Replica, rows: Rows) -> list[Rows]:
        """Let a small model learn the rest of the batch before it is scored, keeping each id's order."""
        ids, textless = self._ids, set(self._lease.batch.textless)
        tokens = replica.tokeniser([self._texts[row] for row in rows])
        sampled = in_holdout(fingerprints(tokens), replica.model.settings.holdout).tolist()
        early = {
            ids[row] for row, held in zip(rows, sampled, strict=True) if not held or row in textless
        }
        return [[row for row in rows if (ids[row] in early) == first] for first in (True, False)]

    def _attempt(self, rows: Rows, last: bool) -> None:
        lease, replica, ids = self._lease, self._replica(), self._ids_of(rows)
        plan = self._plans.pop(rows[0], None) if rows else None
        self._await_turn()
        if not rows or rows[0] not in self._needing_no_fit:
            self._refit()
        replica.catch_up(lease.tip)
        # Rows that relabel or forget much text raise here, and `work_through` halves them.
        facts = read_facts(lease, replica, ids, 2 * self._step_bytes)
        if plan is None or not plan.holds(rows, facts, replica.labels):
            lease.begin_rows()
            plan = Plan(lease, replica, rows, ids, facts)
        plan.record(last=last and lease.batch.refit == "no")

    def _give_up(self, rows: Rows, reason: str, last: bool) -> None:
        self._await_turn()
        self._record_only(rows, reason, last=last)

    def _has_turn(self) -> bool:
        """Ask for the turn, and let a waiting classify batch go first either way."""
        turn = self._lease.turn()
        if turn.learn_waiting and self._lease.size >= _BULK_ROWS:
            self._load = refit.Load.BULK
        else:
            self._load = refit.Load(turn.learn_waiting or turn.classify_waiting)
        if turn.classify_waiting:
            self._classify()
        return turn.go

    def _await_turn(self) -> None:
        started = time.monotonic()
        while not self._has_turn():
            time.sleep(0.0005 if time.monotonic() - started < 0.5 else 0.02)

    def _refit(self, *, forced: bool = False) -> None:
        try:
            replica = self._replica()
            replica.catch_up(self._lease.tip)
            has_time = forced or refit.has_time(replica, self._load)
            if not (has_time and refit.is_stale(replica, thrifty=not forced)):
                return
            fit = refit.refit(replica, self._has_turn)
        except INTERRUPTIONS:
            raise
        except Exception as error:  # noqa: BLE001  # the old blend still works, and no row is at fault
            log_error(f"refitting model {self._lease.model} failed", error)
        else:
            self._record_fit(replica, fit)

    def _record_fit(self, replica: Replica, fit: Fit) -> None:
        """The log gets an empty entry, which tells the other replicas to look again."""
        with self._lease.begin_commit(replica.place.tip) as commit:
            commit.bookkeeping.state = ["fit", msgspec.json.encode(fit).decode(), "surprise", ""]
            logged = log.append(commit, self._lease.generation, replica.place, NO_COUNTS)
            self._lease.record([], wire.Reply(), commit.end, keep_failed={}, last=False)
        self._lease.tip = logged.place.tip

    def _record_only(self, rows: Rows, reason: str = "", *, last: bool) -> None:
        """A step that changes nothing in the model: it fails `rows`, or just closes."""
        failures = dict.fromkeys(rows, reason)
        with self._lease.begin_commit() as commit:
            self._lease.record(
                rows, wire.Reply(failures), commit.end, keep_failed=failures, last=last
            )
