"""The way to Redis: a server at a URL, or the embedded one."""

from contextlib import suppress

from redis import RedisError

from nbstream.embedded.membership import Membership
from nbstream.store import backlog
from nbstream.store.connection import open_connection, verify_server, without_secrets


class Link:
    """`server` is a URL or a membership of the embedded server, which `close` ends."""

    def __init__(self, server: str | Membership, patience: float) -> None:
        self._membership = server if isinstance(server, Membership) else None
        if isinstance(server, Membership):
            self.url, self.where = server.folder.url, f"the embedded server in {server.folder.path}"
            server.wait_until_up()
        else:
            self.url, self.where = server, without_secrets(server)
            verify_server(server)
        self.connection = open_connection(self.url, patience, self.revive)

    def revive(self) -> None:
        """Start the embedded server again if something killed it."""
        if self._membership:
            self._membership.revive()

    def close(self) -> None:
        self.connection.close()
        if self._membership:
            idle = False
            with suppress(RedisError), open_connection(self.url) as connection:
                idle = not backlog.has_work(connection)
            self._membership.leave(wait=idle)
