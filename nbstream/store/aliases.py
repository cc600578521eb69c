"""Other names for texts' ids. Mastodon's deletions name a post by one."""

from nbstream.store import keys
from nbstream.store.connection import Connection
from nbstream.store.scripts import Script

_note_alias = Script("note_alias")


def note(connection: Connection, model: str, alias: str, identifier: str) -> None:
    _note_alias(connection, model, alias, identifier)


def resolve(connection: Connection, model: str, alias: str) -> str | None:
    found = connection.redis.hmget(keys.aliases(model), alias) + connection.redis.hmget(
        keys.older_aliases(model), alias
    )
    return next((identifier.decode() for identifier in found if identifier), None)
