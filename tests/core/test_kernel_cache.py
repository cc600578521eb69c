import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nbstream
from nbstream.core import kernel_cache

HASH_OF_A_WORD = (
    "import numpy; from nbstream.text.hashing import word_key;"
    "print(word_key(1, numpy.array([0x1F600]), 0, 1))"
)


@pytest.fixture
def package(tmp_path):
    source = Path(nbstream.__file__).parent
    return shutil.copytree(
        source, tmp_path / "nbstream", ignore=shutil.ignore_patterns("__pycache__")
    )


def run(package, **environment):
    command = [sys.executable, "-B", "-c", HASH_OF_A_WORD]
    return subprocess.check_output(command, cwd=package.parent, env=os.environ | environment)


def test_a_kernel_is_compiled_anew_when_a_constant_changes_in_another_file(package):
    before, characters = run(package), package / "text/characters.py"
    assert list(package.glob("__pycache__/kernels-*/**/*.nbi"))
    assert not list(package.glob("text/**/*.nbi"))  # Release 0.1.0 kept them there.
    characters.write_text(
        characters.read_text().replace("CODE_POINT = 0x1FFFFF", "CODE_POINT = 0xFFFF")
    )
    assert run(package) != before


def test_a_change_to_a_front_end_compiles_nothing(package):
    before = kernel_cache.source_digest(package)
    (package / "cli/demo.py").write_text("")
    assert kernel_cache.source_digest(package) == before


def test_kernels_run_with_nowhere_to_keep_them(package):
    """A file in a folder's place stops root too, whom permissions would not."""
    (package / "__pycache__").touch()
    assert run(package, HOME="/dev/null", XDG_CACHE_HOME="/dev/null/cache")
    assert not list(package.parent.rglob("*.nbi"))
