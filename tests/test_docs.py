"""The `console` and `pycon` examples of the README and the docs are run. `...` matches anything."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nbstream
from benchmarks.harness import serving
from nbstream.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page, kind):
    return "".join(
        re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    )


def pages_with(kind):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, kind)], ids=lambda page: page.name
    )


@pages_with("pycon")
def test_python_examples(page):
    examples = doctest.DocTestParser().get_doctest(blocks(page, "pycon"), {}, page.name, None, 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0


@pages_with("console")
def test_shell_examples(page, tmp_path, request):
    steps = [
        step.partition("\n")[::2]
        for step in re.split(r"^\$ ", blocks(page, "console"), flags=re.MULTILINE)[1:]
    ]
    script = "\nprintf '\\0'\n".join(command for command, _ in steps)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    if "curl" in script and not shutil.which("curl"):
        pytest.skip("curl is not on PATH")
    if "$DATA" in script:
        environment["DATA"] = str(request.getfixturevalue("data") / "files")
    for shipped in ("examples", "nbstream/data"):
        shutil.copytree(ROOT / shipped, tmp_path / shipped)
    with nbstream.connect() as nb, serving(nb.link.url) as address:
        command = [
            "bash",
            "-euo",
            "pipefail",
            "-c",
            script.replace("http://127.0.0.1:8000", address),
        ]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
    assert done.returncode == 0, done.stderr
    for (command, expected), printed in zip(steps, done.stdout.split("\0"), strict=True):
        assert doctest.OutputChecker().check_output(expected, printed, FLAGS), (
            f"{command}\n{printed}"
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_command_is_in_the_manual():
    manual = (ROOT / "docs/cli.md").read_text()
    assert [name for name in main.commands if f"`{name}" not in manual] == []
