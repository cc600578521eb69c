"""Turn a URL into a pool of connections: to one server, or to the primary that Sentinel names."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import (
    Sentinel,
    SentinelConnectionPool,
    SentinelManagedConnection,
    SentinelManagedSSLConnection,
)

from nbstream.core.errors import InputError
from nbstream.store.errors import CONNECTION_ERRORS

#: Makes a pool, given the options that override the URL's.
PoolMaker = Callable[..., Any]

_SENTINEL_PORT = 26379
_SENTINEL_SECONDS = 1


class _Asking(SentinelManagedConnection):
    """Asks Sentinel where to reconnect. In mid-command, redis-py would keep trying the dead primary."""

    def connect_check_health(
        self, check_health: bool = True, retry_socket_connect: bool = True
    ) -> None:
        if retry_socket_connect:
            self.connect()  # type: ignore[no-untyped-call]
        else:
            super().connect_check_health(check_health, retry_socket_connect)


class _AskingOverTls(_Asking, SentinelManagedSSLConnection):
    pass


class _FollowingPool(SentinelConnectionPool):
    """Asks Sentinel for the primary every second.

    After a planned failover the old primary goes on taking writes for several seconds, and loses them.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)  # type: ignore[no-untyped-call]
        is_tls = issubclass(self.connection_class, SentinelManagedSSLConnection)
        self.connection_class = _AskingOverTls if is_tls else _Asking
        self._asked_at = 0.0

    def get_connection(self, *arguments: Any, **options: Any) -> Any:
        if time.monotonic() - self._asked_at > _SENTINEL_SECONDS:
            with suppress(*CONNECTION_ERRORS):
                self.get_master_address()  # type: ignore[no-untyped-call]
            self._asked_at = time.monotonic()
        return super().get_connection(*arguments, **options)


def _through_sentinel(url: str) -> PoolMaker:
    parts = urlsplit(url)
    login, at, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not (service and all(address.hostname for address in addresses)):
        raise ValueError("a host or the service is missing")
    scheme = parts.scheme.removesuffix("+sentinel")
    options = _parse(f"{scheme}://{login}{at}primary/{int(database or 0)}?{parts.query}")
    del options["host"]
    options["ssl"] = options.pop("connection_class", None) is not None
    own = {name: value for name, value in options.items() if name.startswith("ssl")}
    own |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    own |= {"socket_timeout": _SENTINEL_SECONDS, "protocol": 2, "retry": Retry(NoBackoff(), 0)}
    sentinels = [(address.hostname or "", address.port or _SENTINEL_PORT) for address in addresses]
    sentinel = Sentinel(sentinels, sentinel_kwargs=own)
    return partial(_FollowingPool, unquote(service), sentinel, **options)


def _parse(url: str) -> dict[str, Any]:
    return dict(redis.connection.parse_url(url))  # type: ignore[no-untyped-call]


def for_url(url: str) -> PoolMaker:
    try:
        parts = urlsplit(url)
        if parts.fragment or (parts.scheme != "unix" and "@" in parts.path):
            raise ValueError("the password holds a reserved character")
        if parts.scheme.endswith("+sentinel"):
            return _through_sentinel(url)
        return partial(redis.ConnectionPool, **_parse(url))
    except ValueError:
        raise InputError(
            "the Redis URL must look like redis://[:password@]host:6379/0, rediss://..., "
            "redis+sentinel://host:26379,.../SERVICE/0 or unix:///path, with special characters in "
            "the password percent-encoded"
        ) from None


def like(client: Any) -> PoolMaker:
    """For the server that a redis-py client, such as RQ's own, is connected to."""
    pool = client.connection_pool
    options = {name: value for name, value in pool.connection_kwargs.items() if "maint" not in name}
    options["connection_class"] = pool.connection_class
    if isinstance(pool, SentinelConnectionPool):
        return partial(_FollowingPool, pool.service_name, pool.sentinel_manager, **options)
    return partial(redis.ConnectionPool, **options)
