"""Connections to Redis that ride out a restart, a failover or a lost reply.

Sending a command again is safe because every write in nbstream is idempotent.
"""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from nbstream.core.errors import UnavailableError
from nbstream.store import pools
from nbstream.store.errors import CONNECTION_ERRORS

REPLY_TIMEOUT = 5
_CONNECT_TIMEOUT = 2
_MEMORY_SECONDS = 1

Result = TypeVar("Result")


def _nothing() -> None:
    pass


def _is_passing(error: Exception) -> bool:
    """Whether the command may succeed on a new connection. A demoted primary unblocks its clients."""
    if isinstance(error, redis.AuthenticationError):
        return False
    return isinstance(error, (*CONNECTION_ERRORS, OSError)) or str(error).startswith("UNBLOCKED")


class _RetryFor(Retry):
    """Retries for a number of seconds."""

    def __init__(
        self, seconds: float, on_failure: Callable[[], None], on_attempt: Callable[[], None]
    ) -> None:
        super().__init__(NoBackoff(), -1)
        self._seconds, self._on_failure, self._on_attempt = seconds, on_failure, on_attempt

    def __deepcopy__(self, _copied: object) -> Self:
        """redis-py copies it for each connection, and would copy the callbacks' owners with it."""
        return self

    def call_with_retry(
        self, do: Callable[[], Result], fail: Callable[..., Any], *_: Any, **options: Any
    ) -> Result:
        deadline, failures = time.monotonic() + self._seconds, 0
        while True:
            self._on_attempt()
            try:
                return do()
            except (redis.RedisError, OSError) as error:
                if not _is_passing(error):
                    raise
                failures += 1
                fail(error, failures) if options.get("with_failure_count") else fail(error)
                if time.monotonic() > deadline:
                    raise
                time.sleep(min(0.01 * failures, 0.25))
                self._on_failure()


class ServerMemory(NamedTuple):
    """Bytes in use, `maxmemory` or 0, and the eviction policy. All are empty where `INFO` is denied."""

    used: int = 0
    limit: int = 0
    policy: str = ""

    def refuse_eviction(self) -> None:
        if self.policy.startswith("allkeys"):
            raise UnavailableError(
                f"this Redis has maxmemory-policy {self.policy}, which would silently drop counts; "
                "set maxmemory-policy to noeviction"
            )


class Connection:
    """A lazy pool of connections, which retries a command for `timeout` seconds.

    `on_attempt` is called before each attempt, and `on_failure` between two. Only the functions in
    `store` use `redis`. Its replies are RESP2 bytes, which redis-py's annotations cannot express.
    """

    def __init__(
        self,
        server: str | pools.PoolMaker,
        timeout: float = 0,
        on_failure: Callable[[], None] = _nothing,
        on_attempt: Callable[[], None] = _nothing,
    ) -> None:
        pool = (pools.for_url(server) if isinstance(server, str) else server)(
            protocol=2,
            decode_responses=False,
            encoding="utf-8",
            socket_timeout=REPLY_TIMEOUT,
            socket_connect_timeout=_CONNECT_TIMEOUT,
            socket_read_size=1 << 18,
            max_connections=10_000,
            retry=_RetryFor(timeout, on_failure, on_attempt),
        )
        self.redis: Any = redis.Redis.from_pool(pool)
        self._memory, self._memory_at = ServerMemory(), -math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.redis.close()

    def info(self, section: str) -> dict[str, Any]:
        """A section of `INFO`, or nothing if this user may not ask."""
        try:
            return dict(self.redis.info(section))
        except redis.ResponseError:
            return {}

    def memory(self, seconds: float = _MEMORY_SECONDS) -> ServerMemory:
        """The server's memory, as of at most `seconds` ago."""
        if time.monotonic() - self._memory_at >= seconds:
            found = self.info("memory").get
            self._memory = ServerMemory(
                found("used_memory", 0), found("maxmemory", 0), found("maxmemory_policy", "")
            )
            self._memory_at = time.monotonic()
        return self._memory

    def confirm_written(self) -> None:
        """Raise if Redis could not append the last writes to its file, though it acknowledged them."""
        self.redis.ping()
