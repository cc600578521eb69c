"""Run the Lua scripts in `lua/`. Each is one atomic step.

A script's header lists its arguments and result. A line `-- uses: a, b` brings in the helpers of
`lua/shared/a.lua` and `lua/shared/b.lua`. Scripts build their own key names, from `keys.py`.
"""

import re
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any

from redis.exceptions import NoScriptError

from nbstream.store import keys, limits
from nbstream.store.connection import Redis

# Producers are pushed back well before `maxmemory`. At it, accepted work must still finish whole,
# and `forget` and `drop` must still run.
_SHEBANG = "#!lua flags=allow-oom,no-cluster"


def _read(name: str) -> str:
    return files("nbstream.store").joinpath(f"lua/{name}.lua").read_text(encoding="utf-8")


@cache
def _script(name: str) -> tuple[str, str]:
    body = _read(name)
    uses = re.search(r"^-- uses: (.+)$", body, re.MULTILINE)
    helpers = ["basics", *(uses[1].split(", ") if uses else [])]
    code = "\n".join([*(_read(f"shared/{helper}") for helper in helpers), body])
    constants = [
        f"local {limit} = {value}"
        for limit, value in vars(limits).items()
        if limit.isupper() and limit in code
    ]
    source = "\n".join([_SHEBANG, keys.as_lua(), *constants, code])
    return source, sha1(source.encode(), usedforsecurity=False).hexdigest()


def run(connection: Redis, name: str, *arguments: str | bytes | float) -> Any:
    source, digest = _script(name)
    try:
        return connection.evalsha(digest, 0, *arguments)
    except NoScriptError:
        return connection.eval(source, 0, *arguments)


def with_source(name: str, *arguments: bytes) -> tuple[Any, ...]:
    """The command for a transaction, where a script that Redis lacks would fail and the rest go on."""
    return "EVAL", _script(name)[0], 0, *arguments


def as_dict(flat: list[bytes]) -> dict[str, bytes]:
    """A hash as a script returns it."""
    return {name.decode(): value for name, value in zip(flat[::2], flat[1::2], strict=True)}
