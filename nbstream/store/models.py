"""Create, find and drop models."""

import json
import secrets
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from itertools import islice

import msgspec

from nbstream.core.errors import MissingModelError, ModelError
from nbstream.core.labels import EVERY
from nbstream.core.settings import Settings
from nbstream.store import keys
from nbstream.store.connection import Connection
from nbstream.store.limits import FORMAT_VERSION
from nbstream.store.scripts import Script
from nbstream.store.writes import LabelTotals
from nbstream.text.version import TOKENISER_VERSION

_NAMES_SUGGESTED = 10
_create, _drop = Script("create"), Script("drop")
_decode_totals = msgspec.json.Decoder(LabelTotals).decode


class UnknownVersionError(ModelError):
    """A model or a batch was written by a later release."""

    def __init__(self, model: str, what: str, version: object, known: int) -> None:
        super().__init__(
            f"model {model!r} has {what} {version}, but this release knows {known}; "
            "upgrade nbstream on every producer and worker"
        )


@dataclass(frozen=True)
class Model:
    """If it `is_outdated`, an earlier tokeniser made its counts, and a rebuild is to replace them.

    `renamed` gives the new name for each key that was renamed, which older predictions still hold.
    `seed` gives words the same keys in every worker.
    """

    name: str
    generation: str
    settings: Settings
    is_outdated: bool = False
    renamed: dict[str, str] = field(default_factory=dict)
    seed: int = field(default=0, repr=False)

    def former_names(self, present: Container[str]) -> dict[str, str]:
        """`renamed`, without the keys that are `present` again as labels of their own."""
        return {key: name for key, name in self.renamed.items() if key not in present}


def encode_record(
    settings: Settings, tokeniser: int = TOKENISER_VERSION, renamed: Mapping[str, str] | None = None
) -> str:
    return json.dumps(
        {
            "format": FORMAT_VERSION,
            "tokeniser": tokeniser,
            "settings": settings.model_dump(),
            "renamed": renamed or {},
            "seed": secrets.randbits(62) | 1 << 62,
        }
    )


def new_generation(name: str) -> str:
    return f"{name}:{secrets.token_hex(4)}"


def generation_of(connection: Connection, name: str) -> str | None:
    generation = connection.redis.hget(keys.models(), name)
    return generation.decode() if generation else None


def generations(connection: Connection) -> dict[str, str]:
    """Each model's name and generation."""
    return {
        name.decode(): own.decode() for name, own in connection.redis.hgetall(keys.models()).items()
    }


def load(connection: Connection, name: str, generation: str) -> Model:
    stored = connection.redis.hget(keys.state(generation), "record")
    if stored is None:
        raise MissingModelError(name)
    record = json.loads(stored)
    if record.get("format") != FORMAT_VERSION:
        raise UnknownVersionError(name, "format", record.get("format"), FORMAT_VERSION)
    if record["tokeniser"] > TOKENISER_VERSION:
        raise UnknownVersionError(name, "tokeniser", record["tokeniser"], TOKENISER_VERSION)
    return Model(
        name,
        generation,
        Settings(**record["settings"]),
        record["tokeniser"] < TOKENISER_VERSION,
        record["renamed"],
        record["seed"],
    )


def find(connection: Connection, name: str, known: Model | None = None) -> Model | None:
    """The model as it is now. One that is `known` from before spares reading its settings again."""
    while generation := generation_of(connection, name):
        try:
            return (
                known
                if known and known.generation == generation
                else load(connection, name, generation)
            )
        except MissingModelError:  # A rebuild may have switched just then.
            if generation_of(connection, name) == generation:
                raise
    return None


def create(connection: Connection, name: str, settings: Settings) -> bool:
    """Give False if a model has the name already."""
    generation = new_generation(name)
    return bool(
        _create(connection, name, generation, encode_record(settings)).decode() == generation
    )


def drop(connection: Connection, name: str) -> bool:
    """Delete a model, whatever its format. Give whether there was one."""
    existed = False
    while generation := generation_of(connection, name):
        _drop(connection, name, generation)
        existed = True
    return existed


def nothing_learned(connection: Connection, name: str) -> str:
    """Why a model without labels gives no prediction, for a user who may have mistyped its name."""
    others = sorted(generations(connection).items())
    taught = (other for other, own in others if connection.redis.exists(keys.labels(own)))
    names = ", ".join(map(repr, islice(taught, _NAMES_SUGGESTED)))
    return f"model {name!r} has learned nothing yet" + f"; models that have: {names}" * bool(names)


def decode_labels(stored: Mapping[str, bytes]) -> dict[str, LabelTotals]:
    return {label: _decode_totals(stored[label]) for label in sorted(stored)}


def labels(connection: Connection, generation: str) -> dict[str, LabelTotals]:
    stored = connection.redis.hgetall(keys.labels(generation))
    return decode_labels({label.decode(): totals for label, totals in stored.items()})


def names_of(totals: Mapping[str, LabelTotals]) -> dict[str, str]:
    """Each label's key and spelling."""
    return {key: own.name for key, own in totals.items() if key != EVERY}


def label_names(connection: Connection, generation: str) -> dict[str, str]:
    return names_of(labels(connection, generation))


def each_text_once(totals: Mapping[str, LabelTotals]) -> list[LabelTotals]:
    """The totals that add up to the model's, though a text may have several labels."""
    return [totals[EVERY]] if EVERY in totals else list(totals.values())


def version(connection: Connection, generation: str) -> str:
    """The name of the change log's last entry."""
    return str((connection.redis.hget(keys.state(generation), "tip") or b"").decode()).rpartition(
        ":"
    )[2]
