"""The way to Redis: a server at a URL, or the embedded one."""

from contextlib import suppress

from nbstream.embedded.membership import Membership
from nbstream.store import migrations, workers
from nbstream.store.connection import Connection
from nbstream.store.errors import RedisError, explained, without_secrets
from nbstream.store.server import verify


class Link:
    """`server` is a URL or a membership of the embedded server, which `close` ends.

    `where` names the server for people, without its password.
    """

    def __init__(self, server: str | Membership, timeout: float) -> None:
        self._membership = server if isinstance(server, Membership) else None
        if isinstance(server, Membership):
            self.url = server.folder.url
            self.where = f"the embedded server in {server.folder.path}"
            server.wait_until_up(timeout)
        else:
            self.url, self.where = server, without_secrets(server)
            verify(server)
        self.connection = Connection(self.url, timeout, self.revive)
        #: This one gives up at once.
        self.probe = Connection(self.url)
        with explained(self.url):
            migrations.upgrade(self.connection)

    @property
    def is_embedded(self) -> bool:
        return self._membership is not None

    def revive(self) -> None:
        """Start the embedded server again if something killed it."""
        if self._membership:
            self._membership.revive()

    def close(self) -> None:
        self.connection.close()
        if self._membership:
            idle = False
            with suppress(RedisError):
                idle = not workers.has_work(self.probe)
            self._membership.leave(wait=idle)
        self.probe.close()
