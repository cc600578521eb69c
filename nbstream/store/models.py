"""Create, find and drop models."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from nbstream.errors import MissingModelError, ModelError
from nbstream.schema import Settings
from nbstream.store import keys, migrations, scripts
from nbstream.store.connection import Redis
from nbstream.store.wire import LabelTotals

FORMAT_VERSION = 2
TOKENISER_VERSION = 1  # raise it when any text would give other features or another fingerprint

_decode_totals = msgspec.json.Decoder(LabelTotals).decode


@dataclass
class Model:
    name: str
    generation: str
    settings: Settings


def generation_of(connection: Redis, name: str) -> str | None:
    generation = connection.hget(keys.models(), name)
    return generation.decode() if generation else None


def load(connection: Redis, name: str, generation: str, *, any_tokeniser: bool = False) -> Model:
    """`any_tokeniser` is for a rebuild, which reads the ledger and not the counts."""
    stored = connection.hget(keys.state(generation), "record")
    if stored is None:
        raise MissingModelError(name)
    record = json.loads(stored)
    if record.get("format") == 1:
        migrations.from_format_1(connection, generation, record)
    elif record.get("format") != FORMAT_VERSION:
        raise ModelError(
            f"model {name!r} has format {record.get('format')}, but this release knows "
            f"{FORMAT_VERSION}; upgrade nbstream on every producer and worker"
        )
    if record["tokeniser"] != TOKENISER_VERSION and not any_tokeniser:
        raise ModelError(
            f"model {name!r} was counted with tokeniser {record['tokeniser']}, but this release has "
            f"{TOKENISER_VERSION}; run the same release everywhere, or rebuild with `export` and `import`"
        )
    return Model(name, generation, Settings(**record["settings"]))


def find(connection: Redis, name: str, *, any_tokeniser: bool = False) -> Model | None:
    generation = generation_of(connection, name)
    return load(connection, name, generation, any_tokeniser=any_tokeniser) if generation else None


def create(connection: Redis, name: str, settings: Settings) -> Model | None:
    """The new model, or None if one has the name already."""
    generation = f"{name.partition(keys.STAGING_MARK)[0]}:{secrets.token_hex(4)}"
    record = {
        "format": FORMAT_VERSION,
        "tokeniser": TOKENISER_VERSION,
        "settings": settings.model_dump(),
    }
    current = scripts.run(connection, "create", name, generation, json.dumps(record))
    return Model(name, generation, settings) if current.decode() == generation else None


def drop(connection: Redis, name: str) -> bool:
    """Delete a model, whatever its format. Give whether there was one."""
    generation = generation_of(connection, name)
    if generation:
        scripts.run(connection, "drop", name, generation)
    return generation is not None


def drop_staging(connection: Redis, name: str) -> None:
    """Delete what interrupted imports into a model have left."""
    for stored in connection.hkeys(keys.models()):
        if stored.decode().startswith(name + keys.STAGING_MARK):
            drop(connection, stored.decode())


def names(connection: Redis) -> list[str]:
    stored = (name.decode() for name in connection.hkeys(keys.models()))
    return sorted(name for name in stored if keys.STAGING_MARK not in name)


def decode_labels(stored: Mapping[str, bytes]) -> dict[str, LabelTotals]:
    return {label: _decode_totals(stored[label]) for label in sorted(stored)}


def labels(connection: Redis, generation: str) -> dict[str, LabelTotals]:
    stored = connection.hgetall(keys.labels(generation))
    return decode_labels({label.decode(): totals for label, totals in stored.items()})
