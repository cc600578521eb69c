"""Bind the port and run the application."""

import socket
import threading
from typing import TYPE_CHECKING, Self

from nbstream.core.errors import InputError
from nbstream.web.guard import is_loopback

if TYPE_CHECKING:
    from nbstream.client.api import Client

_GRACE_SECONDS = 10


class Listener:
    """Binds at once, so that a port in use is found out before anything else starts."""

    def __init__(self, host: str, port: int, token: str | None) -> None:
        self._token = (token or "").strip() or None
        if not self._token and not is_loopback(host):
            raise InputError(f"others could reach {host}, so set NBSTREAM_TOKEN to a secret first")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=2048)
        except OSError as error:
            cause = (error.strerror or "").partition(" (")[0]
            raise InputError(
                f"cannot listen on {host}:{port}: {cause}; try another --port"
            ) from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def serve(self, client: "Client", stop: threading.Event) -> None:
        """Serve until `stop` is set, then finish the requests in hand."""
        import uvicorn

        from nbstream.web.app import create_app

        config = uvicorn.Config(
            create_app(client, self._token),
            log_level="warning",
            access_log=False,  # a path can hold an id
            lifespan="off",
            proxy_headers=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        # In a thread of its own, uvicorn leaves the signals to the command.
        thread = threading.Thread(target=server.run, args=[[self._socket]], daemon=True)
        thread.start()
        while thread.is_alive() and not stop.is_set():
            thread.join(0.1)
        server.should_exit = True
        thread.join()
