import shutil
import subprocess

import fakeredis
import pytest

import nbstream
from benchmarks.harness import Server, Workers, free_port
from nbstream.embedded.server import find_program
from nbstream.store import hashes, inboxes, keys, workers
from nbstream.store.connection import Connection
from tests.support import (
    PHONES,
    Command,
)


def test_an_unreachable_redis_gives_one_message_without_the_password():
    said = Command("--redis", f"redis://:hunter2@127.0.0.1:{free_port()}")("stats", code=1).stderr
    assert said.startswith("nbstream: cannot reach Redis at redis://127.0.0.1:")
    assert said.count("\n") == 1
    assert "hunter2" not in said


@pytest.mark.parametrize(
    "url", ["localhost:6379", "redis://:hunter2/x@localhost", "redis://:hunter2#x@localhost"]
)
def test_a_malformed_url(url):
    with pytest.raises(nbstream.InputError, match="must look like") as caught:
        nbstream.connect(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.skipif(not shutil.which("redis-server"), reason="needs a server built with TLS")
def test_password_and_tls(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "cert.pem", free_port()
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    options = f"--requirepass hunter2 --tls-port {port} --tls-auth-clients no"
    options += f" --tls-cert-file {certificate} --tls-key-file {key}"
    url = f"rediss://:hunter2@127.0.0.1:{port}/0?ssl_ca_certs={certificate}"
    with (
        Server(tmp_path / "redis", *options.split(), program=find_program()),
        (tmp_path / "log").open("w") as log,
    ):
        with Workers(url, 1, stderr=log) as workers, nbstream.connect(url) as nb:
            nb.learn(*PHONES)
            assert nb.classify(["love it"]).labels == ["good"]
            assert "hunter2" not in " ".join(workers.processes()[0].cmdline())
        with pytest.raises(nbstream.UnavailableError, match="refused the password"):
            nbstream.connect(url.replace("hunter2", "wrong"))
        with pytest.raises(nbstream.UnavailableError, match="certificate"):
            nbstream.connect(url.partition("?")[0])
    assert "hunter2" not in (tmp_path / "log").read_text()


@pytest.fixture
def faked():
    connection = Connection("redis://unused")
    connection.redis = fakeredis.FakeRedis(protocol=2)
    return connection


def test_only_lists_with_a_models_name_are_inboxes(faked):
    redis = faked.redis
    assert not workers.has_work(faked)
    redis.set(keys.inbox("string"), 1)
    redis.rpush(keys.inbox("a:b"), 1)
    assert not workers.has_work(faked)
    redis.rpush(keys.inbox("real"), 1)
    assert inboxes.scan(faked) == (0, ["real"])
    assert inboxes.filled(faked, ["string", "real", "other"]) == ["real"]


def test_pages_shrink_for_large_values(faked):
    faked.redis.script_load, faked.redis.script_exists = str, lambda _: [True]
    faked.redis.hset("big", mapping=dict.fromkeys(range(300), "x" * 100_000))
    sizes = [len(page) for page in hashes.pages(faked, "big")]
    assert sum(sizes) == 300
    assert max(sizes[1:]) <= 10
