"""The Lua scripts in `lua/`. Each is one atomic step, and uses only data commands and `TIME`.

A script's header lists its arguments and result. A line `-- uses: a, b` brings in the helpers of
`lua/shared/a.lua` and `lua/shared/b.lua`. Scripts build their own key names, from `keys.py`.
"""

import re
from contextlib import suppress
from functools import cached_property
from importlib.resources import files
from typing import Any

import redis.commands.core
from redis.exceptions import NoScriptError

from nbstream.store import keys, limits
from nbstream.store.connection import Connection


def _with_helpers(name: str, included: dict[str, str]) -> None:
    """Add a file to `included`, after the helpers that it uses."""
    if name not in included:
        body = files("nbstream.store").joinpath(f"lua/{name}.lua").read_text(encoding="utf-8")
        for helpers in re.findall(r"^-- uses: (.+)$", body, re.MULTILINE):
            for helper in helpers.split(", "):
                _with_helpers(f"shared/{helper}", included)
        included[name] = body


class Script:
    """Call it with a connection and its arguments.

    Producers are pushed back well before `maxmemory`. At it, accepted work must still finish whole, and
    `forget` and `drop` must still run. So only a script that `needs_room` is refused there.
    """

    def __init__(self, name: str, *, needs_room: bool = False) -> None:
        self._name, self._needs_room = name, needs_room

    @cached_property
    def _source(self) -> bytes:
        included: dict[str, str] = {}
        for name in ("shared/basics", self._name):
            _with_helpers(name, included)
        code = "\n".join(included.values())
        constants = [
            f"local {limit} = {value}"
            for limit, value in vars(limits).items()
            if limit.isupper() and limit in code
        ]
        shebang = "#!lua flags=no-cluster" + ",allow-oom" * (not self._needs_room)
        return "\n".join([shebang, keys.as_lua(code), *constants, code]).encode()

    @cached_property
    def _registered(self) -> redis.commands.core.Script:
        return redis.commands.core.Script(None, self._source)  # type: ignore[arg-type]

    def __call__(self, connection: Connection, *arguments: str | bytes | float) -> Any:
        while True:
            with suppress(NoScriptError):  # Redis restarted just after it was given the script.
                return self._registered(args=arguments, client=connection.redis)

    def in_transaction(self, *arguments: bytes) -> tuple[Any, ...]:
        """The command with the whole source: a script that Redis lacked would fail, and the rest go on."""
        return "EVAL", self._source, 0, *arguments


def as_dict(flat: list[bytes]) -> dict[str, bytes]:
    """A hash as a script returns it."""
    return {name.decode(): value for name, value in zip(flat[::2], flat[1::2], strict=True)}
