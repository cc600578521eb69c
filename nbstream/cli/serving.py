"""The commands that keep running: workers and the HTTP server."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from nbstream.cli.common import connected, counted, say, server_options
from nbstream.core import defaults

if TYPE_CHECKING:
    from nbstream.client.api import Client
    from nbstream.worker.supervisor import Supervisor

_count_option = click.option(
    "-n",
    "--workers",
    "count",
    type=click.IntRange(1, 1024),
    default=1,
    help="How many workers [default: 1].",
)
_memory_option = click.option(
    "--memory-mb",
    "megabytes",
    type=click.FloatRange(1),
    help=f"Each worker's budget for its models [env NBSTREAM_WORKER_MB; default: {defaults.WORKER_MB}].",
)
_host_option = click.option(
    "--host",
    default="127.0.0.1",
    help="Any but loopback needs NBSTREAM_TOKEN [default: 127.0.0.1].",
)
port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, help="[default: 8000]"
)


def stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: stop.set())
    return stop


def _supervisor(
    client: "Client", count: int, megabytes: float | None, *, burst: bool = False
) -> "Supervisor":
    from nbstream.worker.supervisor import Supervisor

    client.check_server()
    say(f"Running {counted(count, 'worker')} on {client.link.where}")
    return Supervisor(client.link.url, count, burst=burst, megabytes=megabytes)


@contextmanager
def workers_in_background(
    client: "Client", count: int, megabytes: float | None = None
) -> Iterator[None]:
    done = threading.Event()
    with _supervisor(client, count, megabytes) as supervisor:
        thread = threading.Thread(target=supervisor.run_until, args=[done.is_set])
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


@click.command()
@_count_option
@_memory_option
@click.option("--burst", is_flag=True, help="End when nothing is queued.")
@server_options
def worker(count: int, megabytes: float | None, burst: bool) -> None:
    """Run workers, restarting any that dies or is stuck."""
    stop = stop_signal()
    with (
        connected(brings_workers=True) as client,
        _supervisor(client, count, megabytes, burst=burst) as supervisor,
    ):
        supervisor.run_until(stop.is_set)


@click.command()
@_host_option
@port_option
@server_options
def serve(host: str, port: int) -> None:
    """Serve the HTTP API and the dashboard."""
    from nbstream.web.server import Listener

    with Listener(host, port, os.environ.get("NBSTREAM_TOKEN")) as listener, connected() as client:
        stop = stop_signal()
        say(f"Dashboard and API at {listener.url}")
        listener.serve(client, stop)


@click.command()
@_count_option
@_memory_option
@_host_option
@port_option
@server_options
def up(count: int, megabytes: float | None, host: str, port: int) -> None:
    """Run the server, workers and `serve` together."""
    from nbstream.web.server import Listener

    with (
        Listener(host, port, os.environ.get("NBSTREAM_TOKEN")) as listener,
        connected(brings_workers=True) as client,
    ):
        stop = stop_signal()
        with workers_in_background(client, count, megabytes):
            say(f"Inbox: RPUSH {client.inbox_address()}")
            say(f"Dashboard and API at {listener.url}")
            listener.serve(client, stop)
