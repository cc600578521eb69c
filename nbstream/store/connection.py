"""Connections to Redis that ride out a restart or a lost reply.

Sending a command again is safe because every write in nbstream is idempotent. A scan's cursor does
not outlive a restart, so scans go within `on_one_server`.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from nbstream.errors import InputError, OverloadedError, UnavailableError

CONNECTION_ERRORS = (redis.ConnectionError, redis.TimeoutError)
_REPLY_TIMEOUT = 10
_CONNECT_TIMEOUT = 3
_OLDEST_VERSION = 7

Result = TypeVar("Result")
#: redis-py types each reply as a union over its protocols and decodings; here it is always RESP2 bytes.
Redis = Any


class _RetryFor(Retry):
    """Retries for a number of seconds, calling `revive` between attempts."""

    def __init__(self, seconds: float, revive: Callable[[], None]) -> None:
        super().__init__(NoBackoff(), -1)
        self._seconds = seconds
        self._revive: Callable[[], None] = lambda: revive()  # noqa: PLW0108  # redis-py deep-copies all but functions

    def call_with_retry(
        self, do: Callable[[], Result], fail: Callable[..., Any], *_: Any, **options: Any
    ) -> Result:
        deadline, failures = time.monotonic() + self._seconds, 0
        while True:
            try:
                return do()
            except (*CONNECTION_ERRORS, OSError) as error:
                failures += 1
                fail(error, failures) if options.get("with_failure_count") else fail(error)
                if isinstance(error, redis.AuthenticationError) or time.monotonic() > deadline:
                    raise
                time.sleep(min(0.01 * failures, 0.25))
                self._revive()


def without_secrets(url: str) -> str:
    """A URL that is safe to print.

    >>> without_secrets("rediss://app:secret@db.example:6380/1?password=secret")
    'rediss://db.example:6380/1'
    """
    scheme, separator, rest = url.partition("://")
    return scheme + separator + rest.rpartition("@")[2].partition("?")[0] if rest else "the URL"


def open_connection(
    url: str, patience: float = 0, revive: Callable[[], None] = lambda: None
) -> Redis:
    """A lazy connection that retries for `patience` seconds."""
    try:
        parts = urlsplit(url)
        if parts.fragment or (parts.scheme != "unix" and "@" in parts.path):
            raise ValueError("the password holds a reserved character")
        return redis.Redis.from_url(
            url,
            protocol=2,
            socket_timeout=_REPLY_TIMEOUT,
            socket_connect_timeout=_CONNECT_TIMEOUT,
            socket_read_size=1 << 18,
            max_connections=10_000,
            retry=_RetryFor(patience, revive),
        )
    except ValueError:
        raise InputError(
            "the Redis URL must look like redis://[:password@]host:6379/0, rediss://... or "
            "unix:///path, with special characters in the password percent-encoded"
        ) from None


def verify_server(url: str) -> None:
    """Fail at once if Redis cannot be reached or is too old. One that is still loading will do."""
    with explained(url), open_connection(url) as connection:
        server = connection.info("server")
    if int(str(server["redis_version"]).split(".")[0]) < _OLDEST_VERSION:
        raise UnavailableError(
            f"{without_secrets(url)} runs Redis {server['redis_version']}; "
            f"nbstream needs Redis {_OLDEST_VERSION}.0 or later, or Valkey"
        )


class RestartedError(UnavailableError):
    """What was being read may have gaps, or hold writes that Redis has since lost."""


@contextmanager
def on_one_server(connection: Redis) -> Iterator[None]:
    before = connection.info("server").get("run_id")
    yield
    if connection.info("server").get("run_id") != before:
        raise RestartedError("Redis restarted or failed over while it was read; try again")


def eviction_error(policy: str) -> UnavailableError:
    return UnavailableError(
        f"this Redis has maxmemory-policy {policy}, which would silently drop counts; "
        "set maxmemory-policy to noeviction"
    )


def refuse_eviction(connection: Redis) -> None:
    if (policy := connection.info("memory").get("maxmemory_policy", "")).startswith("allkeys"):
        raise eviction_error(policy)


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Turn redis-py's errors into nbstream's."""
    try:
        yield
    except redis.AuthenticationError:
        raise UnavailableError(
            f"Redis at {without_secrets(url)} refused the password; "
            "give it in the URL, as redis://:password@host:6379"
        ) from None
    except CONNECTION_ERRORS as error:
        raise UnavailableError(
            f"cannot reach Redis at {without_secrets(url)} ({str(error).rstrip('.')}); "
            "check that it is running, or set no URL to use the embedded server"
        ) from None
    except redis.OutOfMemoryError:
        raise OverloadedError(
            "Redis is at its maxmemory; raise it, or free memory with `forget` or `drop`"
        ) from None
    except redis.RedisError as error:
        raise UnavailableError(f"Redis at {without_secrets(url)} answered: {error}") from None
