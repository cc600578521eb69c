"""Where compiled kernels are kept.

Numba renews a cached kernel only when its own file changes, though the kernel holds the code and the
constants of other files too. So the folder's name is a hash of all that the kernels are built from.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from nbstream\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def _imported(source: str) -> Iterator[str]:
    """The files of the package that a module may be importing."""
    for module, names in _IMPORT.findall(source):
        path = module.replace(".", "/")
        yield f"{path}.py"
        yield from (f"{path}/{name}.py" for name in re.findall(r"\w+", names))


def source_digest(package: Path) -> str:
    """A hash of the modules that define kernels, and of all that those import from the package."""
    sources = {
        p.relative_to(package).as_posix(): p.read_text("utf-8") for p in package.rglob("*.py")
    }
    found = [name for name, source in sources.items() if "\n@kernel\n" in source]
    for name in found:
        found += (set(_imported(sources[name])) & sources.keys()).difference(found)
    together = "".join(sources[name] for name in sorted(found))
    return hashlib.sha256(together.encode()).hexdigest()[:16]


@cache
def cache_folder() -> Path | None:
    """The first place that can be written to. With none, each process compiles for itself."""
    name = f"kernels-{source_digest(_PACKAGE)}"
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    parents = chosen, _PACKAGE / "__pycache__", platformdirs.user_cache_dir("nbstream")
    for parent in filter(None, parents):
        with suppress(OSError):
            (folder := Path(str(parent), name)).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None
