"""Work through a batch in steps, so that a row that fails takes no other with it."""

import logging
import traceback
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

import redis

from nbstream.errors import ModelError
from nbstream.store.connection import CONNECTION_ERRORS
from nbstream.store.lease import Lease, LeaseLostError

logger = logging.getLogger(__name__)

Rows = Sequence[int]
#: Errors that say nothing about the rows: the batch stays open, for this worker or another.
INTERRUPTIONS = (*CONNECTION_ERRORS, redis.ReadOnlyError, LeaseLostError)


def log_error(what: str, error: Exception) -> None:
    """Log where an error came from but not its message, which may quote a user's text."""
    where = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s: %s\n%s", what, type(error).__name__, where.rstrip())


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
    if lease.damaged:
        give_up(pending, "the batch's rows were deleted or overwritten in Redis", True)
        return
    if lease.next_row_kills:
        give_up(pending[:1], "workers kept dying on this row", len(pending) <= 1)
        if not (pending := pending[1:]):
            return
    if lease.needs_care:
        parts: deque[Rows] = deque([row] for row in pending)
    else:
        try:
            parts = deque(divide(pending))
        except INTERRUPTIONS:
            raise
        except Exception:  # noqa: BLE001  # `attempt` will meet it again, and narrow it down
            parts = deque([pending])
    parts = parts or deque([pending])

    while parts:
        rows = parts.popleft()
        try:
            attempt(rows, not parts)
        except INTERRUPTIONS:
            raise
        except ModelError as error:
            give_up(rows, str(error), not parts)
        except Exception as error:  # noqa: BLE001
            if len(rows) > 1:
                parts.extendleft([rows[len(rows) // 2 :], rows[: len(rows) // 2]])
            else:
                log_error(f"a row of batch {lease.id} for model {lease.model} failed", error)
                give_up(rows, f"{type(error).__name__}: {error}"[:300], not parts)
