"""Keep a WebSocket to Bluesky's Jetstream or Mastodon's streaming API, and give its events."""

import logging
import random
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from threading import Event
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import connect

from nbstream.core.errors import InputError
from nbstream.core.rows import parse_json

logger = logging.getLogger(__name__)

JETSTREAM = "wss://jetstream2.us-east.bsky.network/subscribe"
_PATHS = {"bluesky": "/subscribe", "mastodon": "/api/v1/streaming"}
_QUERIES = {
    "bluesky": {"wantedCollections": "app.bsky.feed.post"},
    "mastodon": {"stream": "public"},
}
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)

PING_SECONDS = 10.0
#: A server can answer pings and send nothing. Bluesky is never quiet for long.
SILENCE_SECONDS = {"bluesky": 30.0, "mastodon": 600.0}
_TICK_SECONDS = 0.1
_LARGEST_MESSAGE = 64 << 20  # One that is refused would come again after every reconnection.
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60.0


def address(service: str, url: str, cursor: int = 0) -> str:
    """`url` can be just the server's name.

    >>> address("mastodon", "https://example.org")
    'wss://example.org/api/v1/streaming?stream=public'
    """
    parts = urlsplit(url if "://" in url else f"wss://{url}")
    query = (
        _QUERIES[service]
        | dict(parse_qsl(parts.query))
        | ({"cursor": str(cursor)} if cursor else {})
    )
    path = parts.path.rstrip("/") or _PATHS[service]
    return parts._replace(
        scheme=parts.scheme.replace("http", "ws"), path=path, query=urlencode(query)
    ).geturl()


def _received(url: str, token: str | None, silence: float, stop: Event) -> Iterator[Any]:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with connect(
        url,
        additional_headers=headers,
        ping_interval=PING_SECONDS,
        ping_timeout=PING_SECONDS,
        close_timeout=1,
        max_size=_LARGEST_MESSAGE,
    ) as socket:
        quiet_ticks = 0
        while not stop.is_set():
            try:
                event = parse_json(socket.recv(_TICK_SECONDS, decode=True))
                quiet_ticks = 0
            except InputError:
                event = None  # One broken message is no reason to lose the others.
            except TimeoutError:
                event, quiet_ticks = None, quiet_ticks + 1
                if quiet_ticks * _TICK_SECONDS > silence:
                    raise TimeoutError(f"nothing came for {silence:g} s") from None
            yield event


def events(service: str, url: Callable[[], str], token: str | None, stop: Event) -> Iterator[Any]:
    """Each event, and None whenever there is a lull. `url` is asked anew for each connection."""
    wait, has_connected = _FIRST_WAIT, False
    while not stop.is_set():
        opened = time.monotonic()
        try:
            for event in _received(url(), token, SILENCE_SECONDS[service], stop):
                has_connected = True
                wait = wait if event is None else _FIRST_WAIT
                yield event
        except InvalidURI:
            raise InputError(
                "--url must be a server's name, or a wss:// or https:// address"
            ) from None
        except (OSError, WebSocketException) as error:
            if (
                isinstance(error, InvalidStatus)
                and error.response.status_code in _REFUSALS
                and not has_connected
            ):
                hint = " and NBSTREAM_MASTODON_TOKEN" * (service == "mastodon")
                raise InputError(
                    f"the server answered {error.response.status_code}; check --url{hint}"
                ) from None
            yield None
            logger.warning(
                "Lost the feed after %.0f s (%s); trying again in about %g s",
                time.monotonic() - opened,
                error,
                wait,
            )
            stop.wait(wait * random.uniform(0.7, 1.3))
            wait = min(2 * wait, _LONGEST_WAIT)
