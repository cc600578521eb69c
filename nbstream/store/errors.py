"""What can go wrong with Redis, and how it is explained to users."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import redis

from nbstream.core.errors import OverloadedError, UnavailableError

RedisError = redis.RedisError
OutOfMemoryError = redis.OutOfMemoryError

#: The server is away, or is no longer the primary.
CONNECTION_ERRORS = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    redis.exceptions.MasterDownError,
)

_NO_WRITES = ("MISCONF", "NOREPLICAS", "BUSY", "UNBLOCKED")
_QUOTED = re.compile(r"""(, with args beginning with:|['"`]).*""", re.DOTALL)


class RestartedError(UnavailableError):
    """What was being read may have gaps, or hold writes that Redis has since lost."""

    def __init__(self) -> None:
        super().__init__("Redis restarted or failed over while it was read; try again")


def is_refusal(error: BaseException) -> bool:
    """Whether Redis is away, or is taking no writes at all."""
    if isinstance(error, redis.ResponseError) and str(error).startswith(_NO_WRITES):
        return True
    return isinstance(
        error, (*CONNECTION_ERRORS, OutOfMemoryError, redis.exceptions.NoPermissionError)
    )


def reason_of(error: BaseException) -> str:
    """An error's type and, if Redis gave it, its message as far as that cannot quote a user's text.

    >>> reason_of(redis.ResponseError("unknown command 'X', with args beginning with: 'secret'"))
    'ResponseError: unknown command'
    """
    message = _QUOTED.sub("", str(error)).strip() if isinstance(error, RedisError) else ""
    return ": ".join(filter(None, (type(error).__name__, message)))


def without_secrets(url: str) -> str:
    """A URL that is safe to print.

    >>> without_secrets("rediss://app:secret@db.example:6380/1?password=secret")
    'rediss://db.example:6380/1'
    """
    scheme, separator, rest = url.partition("://")
    return scheme + separator + rest.rpartition("@")[2].partition("?")[0] if rest else "the URL"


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
        cause = "no Sentinel names a primary" if "No master found" in str(error) else str(error)
        raise UnavailableError(
            f"cannot reach Redis at {without_secrets(url)} ({cause.rstrip('.')}); "
            "check that it is running, or set no URL to use the embedded server"
        ) from None
    except OutOfMemoryError:
        raise OverloadedError(
            "Redis is at its maxmemory; raise it, or free memory with `forget` or `drop`"
        ) from None
    except RedisError as error:
        raise UnavailableError(f"Redis at {without_secrets(url)} answered: {error}") from None
