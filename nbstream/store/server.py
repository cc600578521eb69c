"""Check that a server is fit for use, and look after the embedded one."""

import time

import redis

from nbstream.core.errors import UnavailableError
from nbstream.store import keys
from nbstream.store.connection import Connection
from nbstream.store.errors import explained, without_secrets
from nbstream.store.scripts import Script

_OLDEST_VERSION = 7
_WORTH_COMPACTING_BYTES = 4 << 20
_lacking = Script("lacking")


def verify(url: str) -> None:
    """Fail at once if Redis cannot be reached, is too old, or denies this user what nbstream needs."""
    where = without_secrets(url)
    with explained(url), Connection(url) as connection:
        version = str(connection.info("server").get("redis_version", _OLDEST_VERSION))
        if int(version.split(".")[0]) < _OLDEST_VERSION:
            raise UnavailableError(
                f"{where} runs Redis {version}; nbstream needs Redis {_OLDEST_VERSION}.0 or later, or Valkey"
            )
        try:
            lacking = [need.decode() for need in _lacking(connection, keys.RQ_PREFIX)]
        except redis.BusyLoadingError:
            return
        except redis.exceptions.NoPermissionError:
            lacking = ["+@scripting"]
    if lacking:
        raise UnavailableError(
            f"the user of {where} lacks {' '.join(lacking)}; add that with ACL SETUSER, "
            "or use the line in docs/production.md"
        )


def compact(connection: Connection) -> None:
    """Rewrite the append-only file if it is mostly spent batches, or holds what should be gone."""
    server = connection.redis

    def settled() -> dict[str, int]:
        while (files := connection.info("persistence"))["aof_rewrite_in_progress"]:
            time.sleep(0.01)
        return files

    for generation in server.hvals(keys.models()):  # No replica is left to read these.
        server.delete(keys.log(generation.decode()), keys.log_readers(generation.decode()))
    size = settled()["aof_current_size"]
    live = connection.memory(0).used
    is_due = float(server.get(keys.erased()) or "inf") <= time.time()
    if is_due or size > live + _WORTH_COMPACTING_BYTES:
        server.config_set("hz", 200)  # The server notices a finished rewrite on its next tick.
        server.bgrewriteaof()
        if settled()["aof_last_bgrewrite_status"] == "ok":  # type: ignore[comparison-overlap]
            server.delete(keys.erased())


def shut_down(connection: Connection) -> None:
    connection.redis.shutdown()
