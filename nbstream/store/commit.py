"""Carry a learn step to Redis, to be applied whole or not at all.

`commit.lua` checks and records the step, and can also run the commands that write the counts and the
ledger. But Redis does those a third faster outside Lua, so many go in a transaction with the script.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import hiredis
import redis

from nbstream.store import wire, writes
from nbstream.store.connection import Connection
from nbstream.store.errors import CONNECTION_ERRORS
from nbstream.store.scripts import Script

_may_commit, _commit = Script("may_commit"), Script("commit")


class Commit:
    """Whatever stops a transaction, the script is then sent alone with all the commands.

    It may write at `maxmemory`, is sent again after a lost reply, and refuses a step that the
    transaction did record.
    """

    def __init__(
        self, connection: Connection, expected: writes.CommitPrecondition, watched: Sequence[str]
    ) -> None:
        """With keys to watch, it is a transaction. They must be all that `may_commit` depends on."""
        self._connection = connection
        self._expected = wire.pack(expected)
        self._watched = watched
        self.bookkeeping = writes.Bookkeeping()
        self.settled: list[str] = []
        self._commands: list[bytes] = []
        self._link: Any = None

    def __enter__(self) -> Self:
        if self._watched:
            self._link = self._connection.redis.connection_pool.get_connection()
            asking = _may_commit.in_transaction(self._expected)
            with self._or_give_up():
                if self._ask([("WATCH", *self._watched), asking, ("MULTI",)], 3)[1] != b"go":
                    self._give_up()
        return self

    def __exit__(self, *_: object) -> None:
        self._give_up()

    def add(self, commands: Iterable[bytes]) -> None:
        """A transaction sends each at once, so that Redis parses it while the next is made."""
        for command in commands:
            self._commands.append(command)
            if self._link:
                with self._or_give_up():
                    self._link.send_packed_command([command], check_health=False)

    def end(self, step: bytes, reply: bytes) -> bytes:
        """Give the script's result."""
        arguments = (
            step,
            reply,
            self._expected,
            wire.pack(self.bookkeeping),
            wire.pack(self.settled),
        )
        replies = None
        if self._link:
            with self._or_give_up():
                closing = _commit.in_transaction(*arguments), ("EXEC",)
                replies = self._ask(closing, len(self._commands) + 2)[-1]
                self._release()
        if replies is None:
            return bytes(_commit(self._connection, *arguments, *self._as_arguments()))
        if errors := [reply for reply in replies if isinstance(reply, Exception)]:
            raise errors[0]
        return bytes(replies[-1])

    def _ask(self, commands: Sequence[tuple[Any, ...]], replies: int) -> list[Any]:
        self._link.send_packed_command(self._link.pack_commands(commands), check_health=False)
        return [self._link.read_response() for _ in range(replies)]

    @contextmanager
    def _or_give_up(self) -> Iterator[None]:
        try:
            yield
        except (*CONNECTION_ERRORS, redis.ResponseError):
            self._give_up()

    def _give_up(self) -> None:
        """Redis discards the transaction of a client that has gone."""
        if self._link:
            self._link.disconnect()
            self._release()

    def _release(self) -> None:
        self._connection.redis.connection_pool.release(self._link)
        self._link = None

    def _as_arguments(self) -> list[Any]:
        reader, arguments = hiredis.Reader(), []
        for command in self._commands:
            reader.feed(command)
            parts = reader.gets()
            arguments += [len(parts), *parts]
        return arguments
