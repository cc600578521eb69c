"""How large a batch may be, and how much of Redis's memory it may come to need."""

from typing import NamedTuple

from nbstream.store import keys
from nbstream.store.connection import Connection
from nbstream.store.limits import NO_LIMIT

_LEARN_ROWS = 9000  # This many tweets are one commit.
_CLASSIFY_ROWS, _EXPLAIN_ROWS = 8000, 250
_BATCH_CHARACTERS = 1_000_000
_ANSWER_BYTES = 8 << 20
_BATCH_SHARE = 0.04  # of `maxmemory`

#: Bytes in Redis for each byte of a batch, at most, counting the commands that write it.
LEARNED_GROWTH, CLASSIFIED_GROWTH = 40, 6
ROW_BYTES = 100  # This covers a row's bookkeeping, or the text that a late label brings with it.
PROBABILITY_BYTES = 4


class Sizes(NamedTuple):
    """The most rows in a batch for each purpose, and the most characters. They suit `labels` labels."""

    learn: int
    classify: int
    explain: int
    characters: int
    labels: int


def sizes(connection: Connection, model: str, labels: int = 0) -> Sizes:
    """`labels` is how many labels the model will have, if that is more than it has now."""
    if generation := connection.redis.hget(keys.models(), model):
        labels = max(labels, connection.redis.hlen(keys.labels(generation.decode())))
    room = int(_BATCH_SHARE * connection.memory().limit) or NO_LIMIT
    answers = min(_ANSWER_BYTES, room // 2) // (ROW_BYTES + PROBABILITY_BYTES * labels)
    return Sizes(
        learn=max(1, min(_LEARN_ROWS, room // (LEARNED_GROWTH * ROW_BYTES))),
        classify=max(1, min(_CLASSIFY_ROWS, answers)),
        explain=max(1, min(_EXPLAIN_ROWS, answers)),
        characters=min(_BATCH_CHARACTERS, room // LEARNED_GROWTH),
        labels=labels,
    )
