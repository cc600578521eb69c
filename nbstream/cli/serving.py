"""The commands that keep running: workers and the HTTP server."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from nbstream.cli.common import connected, counted, say, server_options

if TYPE_CHECKING:
    from nbstream.client import Client
    from nbstream.worker.supervisor import Supervisor

_count_option = click.option(
    "-n",
    "--workers",
    "count",
    type=click.IntRange(1, 1024),
    default=1,
    help="How many workers [default: 1].",
)
_host_option = click.option(
    "--host",
    default="127.0.0.1",
    help="Any but loopback needs NBSTREAM_TOKEN [default: 127.0.0.1].",
)
_port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, help="[default: 8000]"
)


def _stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: stop.set())
    return stop


def _supervisor(client: "Client", count: int, *, burst: bool = False) -> "Supervisor":
    from nbstream.store.connection import refuse_eviction
    from nbstream.worker.supervisor import Supervisor

    refuse_eviction(client.link.connection)
    say(f"Running {counted(count, 'worker')} on {client.link.where}")
    return Supervisor(client.link.url, count, burst=burst)


@contextmanager
def workers_in_background(client: "Client", count: int) -> Iterator[None]:
    done = threading.Event()
    with _supervisor(client, count) as supervisor:
        thread = threading.Thread(target=supervisor.run_until, args=[done.is_set])
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


@click.command()
@_count_option
@click.option("--burst", is_flag=True, help="End when nothing is queued.")
@server_options
def worker(count: int, burst: bool) -> None:
    """Run workers, restarting any that dies."""
    stop = _stop_signal()
    with (
        connected(brings_workers=True) as client,
        _supervisor(client, count, burst=burst) as supervisor,
    ):
        supervisor.run_until(stop.is_set)


@click.command()
@_host_option
@_port_option
@server_options
def serve(host: str, port: int) -> None:
    """Serve the HTTP API and the dashboard."""
    from nbstream.web.server import Listener

    with Listener(host, port, os.environ.get("NBSTREAM_TOKEN")) as listener, connected() as client:
        stop = _stop_signal()
        say(f"Dashboard and API at {listener.url}")
        listener.serve(client, stop)


@click.command()
@_count_option
@_host_option
@_port_option
@server_options
def up(count: int, host: str, port: int) -> None:
    """Run the server, workers and `serve` together."""
    from nbstream.store import keys
    from nbstream.store.connection import without_secrets
    from nbstream.web.server import Listener

    with (
        Listener(host, port, os.environ.get("NBSTREAM_TOKEN")) as listener,
        connected(brings_workers=True) as client,
    ):
        stop = _stop_signal()
        with workers_in_background(client, count):
            say(f"Inbox: RPUSH {keys.inbox(client.model)} on {without_secrets(client.link.url)}")
            say(f"Dashboard and API at {listener.url}")
            listener.serve(client, stop)
