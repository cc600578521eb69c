"""All the code that reads earlier stored formats."""

import json
from itertools import pairwise
from typing import Any

from nbstream.model.rolling import UNNAMED
from nbstream.store import keys, scripts
from nbstream.store.connection import Redis
from nbstream.store.outcomes import Outcome


def _outcomes(
    holdout: list[bytes], history: list[bytes], scored: int, correct: int
) -> list[Outcome]:
    """Format 1 kept the labels of one window of outcomes and, further back, only running totals."""
    pairs = [outcome.decode().split("\n") for outcome in holdout]
    marks = [(float(time), int(n), int(right)) for time, n, right in map(bytes.split, history)]
    first, right_before = scored - len(pairs), correct - sum(a == b for a, b in pairs)
    older = [mark for mark in marks if mark[1] < first]
    if len(marks) > 1 and 2 * marks[0][1] == marks[1][1]:
        older.insert(0, (0, 0, 0))
    found = []
    for (_, start, before), (_, end, after) in pairwise([*older, (0, first, right_before)]):
        size, right = end - start, after - before
        # The right answers are spread evenly over the stretch between two totals.
        hits = ((place + 1) * right // size > place * right // size for place in range(size))
        found += [(UNNAMED, UNNAMED if hit else 2 * UNNAMED) for hit in hits]
    found += [(actual, predicted) for actual, predicted in pairs]
    outcomes, time = [], marks[-1][0] if marks else 0.0
    times = {n: time for time, n, _ in marks}
    for age, (actual, predicted) in enumerate(reversed(found)):
        time = times.get(scored - age, time)
        outcomes.append(Outcome(-1 - age, predicted, actual=actual, time=time))
    return outcomes


def from_format_1(connection: Redis, generation: str, record: dict[str, Any]) -> None:
    state, old = (
        keys.state(generation),
        [f"nbstream:model:{generation}:{n}" for n in ("holdout", "history")],
    )
    scored, correct = (int(total or 0) for total in connection.hmget(state, "scored", "correct"))
    holdout, history = (connection.lrange(name, 0, -1) for name in old)
    outcomes = _outcomes(holdout, history, scored, correct)
    numbered = [part for outcome in outcomes for part in (outcome.number, outcome.encode())]
    upgraded = json.dumps(record | {"format": 2})
    scripts.run(
        connection, "migrate", generation, upgraded, scored - len(outcomes), *old, *numbered
    )
