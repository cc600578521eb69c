"""The wheel and the Compose services."""

import os
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

import nbstream
from benchmarks.harness import Server, free_port, listens, wait_until
from nbstream.embedded.server import find_program
from tests.support import drained

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_whole_package_and_nothing_else(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (
        path
        for path in ROOT.glob("nbstream/**/*")
        if path.is_file() and "__pycache__" not in path.parts
    )
    assert packed == {str(path.relative_to(ROOT)) for path in files}


@pytest.mark.timeout(120)
def test_the_compose_services_run_as_plain_processes(tmp_path):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    port = free_port()
    assert "ports" not in services["redis"]
    with ExitStack() as stack:
        server = stack.enter_context(
            Server(tmp_path, *services["redis"]["command"][1:], program=find_program())
        )
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = os.environ | {
            "NBSTREAM_REDIS_URL": server.url,
            "NBSTREAM_TOKEN": "secret",
            "PATH": path,
        }
        running = {}
        for name in ("worker", "producer", "http"):
            local = {"8000": str(port), "0.0.0.0": "127.0.0.1"}
            command = [local.get(part, part) for part in services[name]["command"]]
            running[name] = stack.enter_context(
                subprocess.Popen(command, cwd=ROOT, env=environment)
            )
            stack.callback(running[name].terminate)
        assert running["producer"].wait() == 0
        drained(stack.enter_context(nbstream.connect(server.url)))
        wait_until(lambda: listens(port))
        stats = httpx.get(
            f"http://127.0.0.1:{port}/v1/models/default/stats", auth=("", "secret")
        ).json()
        assert (stats["texts"], stats["workers"]) == (280, 1)
