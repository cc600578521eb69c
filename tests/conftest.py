import json
import os
import secrets
import subprocess

import pytest
from hypothesis import HealthCheck, settings

import nbstream
from benchmarks.datasets import DATA
from benchmarks.harness import NBSTREAM, Server, Workers, serving
from nbstream.embedded.server import find_program

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The public data sets."""
    if not DATA.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the public data is not in {DATA}")
    return DATA


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A Redis with two workers, shared by the tests that break nothing."""
    with (
        Server(tmp_path_factory.mktemp("redis"), program=find_program()) as server,
        Workers(server.url, 2),
    ):
        yield server


@pytest.fixture
def server(tmp_path):
    """A Redis of the test's own, with no workers."""
    with Server(tmp_path / "redis", program=find_program()) as server:
        yield server


@pytest.fixture
def nb(cluster):
    """A client for a model that does not exist yet."""
    with nbstream.connect(cluster.url, f"m{secrets.token_hex(4)}") as client:
        yield client
        for name in client.models():
            client.using(name).drop()


@pytest.fixture
def alone(server):
    """A client on `server`."""
    with nbstream.connect(server.url) as client:
        yield client


@pytest.fixture(scope="session")
def address(cluster):
    with serving(cluster.url) as address:
        yield address


class Command:
    def __init__(self, *common):
        self.common = common

    def __call__(self, *arguments, code=0, stdin=None, **options):
        command = [*NBSTREAM, *self.common, *map(str, arguments)]
        done = subprocess.run(
            command, input=stdin or "", capture_output=True, text=True, check=False, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def lines(self, *arguments, **options):
        return [json.loads(line) for line in self(*arguments, **options).stdout.splitlines()]

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [*NBSTREAM, *self.common, *map(str, arguments)], text=True, **options
        )


@pytest.fixture
def cli(cluster, nb):
    """The command line, on the same model as `nb`."""
    return Command("--redis", cluster.url, "--model", nb.model)


@pytest.fixture
def embedded():
    """The command line with no settings."""
    return Command()
