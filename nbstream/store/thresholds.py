"""Read the thresholds out of a model's `fits.Fit`, without loading the code that fits."""

import msgspec

from nbstream.model.cuts import Cuts
from nbstream.store import keys
from nbstream.store.connection import Connection


class Stored(msgspec.Struct):
    targets: dict[str, float] = {}
    cuts: Cuts = msgspec.field(default_factory=Cuts)


def read(connection: Connection, generation: str) -> Stored:
    return msgspec.json.decode(
        connection.redis.hget(keys.state(generation), "fit") or b"{}", type=Stored
    )
