import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import httpx
import psutil
import pytest

import nbstream
from benchmarks.harness import wait_until
from nbstream.embedded.server import find_program
from tests.support import PHONES


def processes(folder):
    """The keeper, server and workers of a data folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            about = [
                *process.cmdline(),
                process.cwd(),
                process.environ().get("NBSTREAM_REDIS_URL", ""),
            ]
            if any(str(folder) in part for part in about):
                found.append(process)
    return found


@pytest.fixture
def folder():
    return Path(os.environ["NBSTREAM_DATA_DIR"])


def test_the_model_stays_and_nothing_keeps_running(embedded, folder):
    done = embedded("learn", "-", stdin="good\tI love this phone\nbad\tI hate this phone\n")
    assert (
        f"Created model 'default' with the default settings on the embedded server in {folder}"
        in done.stderr
    )
    assert processes(folder) == []
    assert embedded.json("classify", "-t", "love it")["label"] == "good"
    assert (folder / "redis").stat().st_mode & 0o077 == 0


def test_pushed_work_is_finished_after_the_command_has_gone(embedded, folder):
    embedded("push", "-", stdin="".join(f"l{n % 2}\ttext {n}\n" for n in range(5000)))
    wait_until(lambda: not processes(folder))
    stats = embedded.json("stats")
    assert (stats["texts"], stats["queued"]) == (5000, 0)


def test_ten_commands_at_once(embedded, folder):
    with ThreadPoolExecutor(10) as pool:
        reports = list(
            pool.map(lambda n: embedded.json("learn", "-", stdin=f"l{n}\ttext {n}\n"), range(10))
        )
    assert [report["learned"] for report in reports] == [1] * 10
    assert embedded.json("stats")["texts"] == 10
    wait_until(lambda: not processes(folder), 10)


@pytest.mark.parametrize(
    "victims", ["", "keeper", "-server"], ids=["everything", "keeper", "server"]
)
def test_what_was_reported_survives_sigkill(embedded, folder, victims):
    with nbstream.connect() as nb:
        nb.learn(*PHONES)
        doomed = [
            process for process in processes(folder) if victims in " ".join(process.cmdline())
        ]
        assert doomed
        for process in doomed:
            process.kill()
        assert embedded.json("stats")["texts"] == 2
        assert nb.classify(["love it"]).labels == ["good"]
    wait_until(lambda: not processes(folder), 10)


def test_a_folder_opens_with_and_without_a_server_on_path(embedded, tmp_path):
    bare = os.environ | {"PATH": str(tmp_path)}
    for number, environment in enumerate([None, bare, None], 1):
        embedded("learn", "-", stdin=f"x\tsecret{number}\nx\tkept{number}\n", env=environment)
        embedded("forget", "-t", f"secret{number}", env=environment)  # also rewrites the files
        assert embedded.json("check", env=environment)["texts"] == number
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("data/redis/appendonlydir/*"))
    assert b"kept3" in stored
    assert b"secret" not in stored


def test_a_long_or_odd_path(tmp_path):
    for name in ("d" * 120, "a b#?%é"):
        with nbstream.connect(data_dir=tmp_path / name) as nb:
            assert nb.stats().texts == 0


def test_a_damaged_folder_is_named(embedded, folder):
    embedded("create")
    next(folder.glob("redis/appendonlydir/*.incr.aof")).write_bytes(b"nonsense\r\n" * 10)
    assert "keeper.log" in embedded("stats", code=1).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_up_serves_and_leaves_nothing_behind(embedded, folder, stop):
    with embedded.start("up", "-n", 2, "--port", 0, stderr=subprocess.PIPE) as up:
        try:
            said = [up.stderr.readline() for _ in range(3)]
            assert "RPUSH nbstream:inbox:default on unix://" in said[1]
            wait_until(
                lambda: (
                    httpx.get(said[2].split()[-1] + "/health", timeout=30).json()["workers"] == 2
                )
            )
        finally:
            up.send_signal(stop)
        assert up.wait(30) == 0
    assert processes(folder) == []


def test_the_demo(embedded, folder):
    done = embedded("demo")
    out = done.stdout
    assert "Job OK" not in out + done.stderr
    accuracies = [int(line.split()[-1][:-1]) for line in out.splitlines() if "█" in line]
    assert "model-written" in out
    assert accuracies[-1] > max(accuracies[0], 80)
    assert out.endswith("nbstream demo --live\n")
    assert not folder.exists()


def test_a_program_that_never_closes(folder):
    subprocess.run(
        [sys.executable, "-c", "import nbstream; nbstream.connect().learn('a', 'x')"], check=True
    )
    wait_until(lambda: not processes(folder), 10)


def test_a_deleted_socket_comes_back(embedded, folder):
    with nbstream.connect() as nb:
        nb.learn(*PHONES)
        Path(unquote(nb.link.url.removeprefix("unix://"))).unlink()
        assert embedded.json("stats")["texts"] == 2
        assert nb.classify(["love it"]).labels == ["good"]


def test_another_users_folder_is_refused_untouched(folder, monkeypatch):
    folder.mkdir()
    if os.geteuid() == 0:
        os.chown(folder, 12345, 12345)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(nbstream.UnavailableError, match="belongs to another user"):
        nbstream.connect()
    assert list(folder.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process's files")
def test_rows_that_a_full_disk_cannot_hold_are_not_acknowledged(folder, tmp_path, monkeypatch):
    # With the signal ignored, a write past the limit on a file's size fails as one to a full disk does.
    (wrapper := tmp_path / "redis-server").write_text(
        f'#!/bin/sh\ntrap "" XFSZ\nexec {find_program()} "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with nbstream.connect() as nb:
        nb.learn(*PHONES)
        [server] = (process for process in processes(folder) if "-server" in process.name())
        server.rlimit(psutil.RLIMIT_FSIZE, (1, psutil.RLIM_INFINITY))
        with pytest.raises(nbstream.UnavailableError, match=r"MISCONF.*File too large"):
            nb.push([{"text": f"text {number}", "label": "good"} for number in range(300)])
        server.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
