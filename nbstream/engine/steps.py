"""Work through a batch in steps, so that a row that fails takes no other with it."""

import logging
import traceback
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from nbstream.store.errors import is_refusal, reason_of
from nbstream.store.lease import Lease, LeaseLostError
from nbstream.store.models import UnknownVersionError

logger = logging.getLogger(__name__)

Rows = Sequence[int]


def is_interruption(error: Exception) -> bool:
    """Whether an error says nothing about the rows, so that the batch stays open for another try."""
    return isinstance(error, LeaseLostError | UnknownVersionError) or is_refusal(error)


def log_error(what: str, error: Exception) -> None:
    """Log where an error came from, but no message that may quote a user's text."""
    where = "" if is_refusal(error) else "\n" + "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s: %s%s", what, reason_of(error), where.rstrip())


def cut(rows: Rows, weights: Iterable[int], limit: int) -> Iterator[Rows]:
    """Consecutive parts of `rows` that weigh at most `limit`, or hold one row."""
    totals, first = [0, *accumulate(weights)], 0
    while first < len(rows):
        stop = max(first + 1, bisect_right(totals, totals[first] + limit) - 1)
        yield rows[first:stop]
        first = stop


def work_through(
    lease: Lease,
    divide: Callable[[Rows], Iterable[Rows]],
    attempt: Callable[[Rows, bool], None],
    give_up: Callable[[Rows, str, bool], None],
) -> None:
    """`attempt` each part of the pending rows, halving one that fails until the row is found.

    Both callbacks must record a step, and are told whether it is the last.
    """
    pending = lease.pending()
    if lease.is_damaged:
        give_up(pending, "the batch's rows were deleted or overwritten in Redis", True)
        return
    if lease.next_row_kills:
        give_up(pending[:1], "workers kept dying on this row", len(pending) <= 1)
        if not (pending := pending[1:]):
            return
    if lease.row_by_row:
        parts: deque[Rows] = deque([row] for row in pending)
    else:
        try:
            parts = deque(divide(pending))
        except Exception as error:
            if is_interruption(error):
                raise
            # `attempt` will meet the error again, and narrow it down.
            parts = deque([pending])
    parts = parts or deque([pending])

    while parts:
        rows = parts.popleft()
        try:
            attempt(rows, not parts)
        except Exception as error:
            if is_interruption(error):
                raise
            if len(rows) > 1:
                parts.extendleft([rows[len(rows) // 2 :], rows[: len(rows) // 2]])
            else:
                log_error(f"a row of batch {lease.id} for model {lease.model} failed", error)
                give_up(rows, f"{type(error).__name__}: {error}"[:300], not parts)
