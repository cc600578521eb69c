"""Fixtures for the tests and for the examples in docstrings."""

import os
import secrets

import pytest
from hypothesis import HealthCheck, settings

import nbstream
from benchmarks.datasets import DATA
from benchmarks.harness import Server, Workers, serving
from nbstream.embedded.server import find_program
from tests.support import PHONES, Command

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


@pytest.fixture
def cli(cluster, nb):
    """The command line, on the same model as `nb`."""
    return Command("--redis", cluster.url, "--model", nb.model)


@pytest.fixture
def embedded():
    """The command line with no settings."""
    return Command()


@pytest.fixture(autouse=True)
def _own_data_folder(monkeypatch, tmp_path):
    """No test may touch the user's own models."""
    for name in os.environ.keys() & {"NBSTREAM_REDIS_URL", "NBSTREAM_MODEL", "NBSTREAM_TOKEN"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NBSTREAM_DATA_DIR", str(tmp_path / "data"))


@pytest.fixture(autouse=True)
def _client_for_examples(request, doctest_namespace, monkeypatch, tmp_path):
    if request.node.name.startswith(("nbstream.client.api.Client.", "nbstream.client.curating.")):
        doctest_namespace["nb"] = request.getfixturevalue("nb")
        doctest_namespace["nb"].learn(*PHONES)
        monkeypatch.chdir(tmp_path)
