"""`python -m producer [INPUT]` replays a file onto the queues at a set rate."""

import signal
import sys
import time
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

import click

from nbstream.cli.common import connected, input_options, say, server_options
from nbstream.cli.progress import Reporter
from nbstream.cli.texts import open_inputs
from nbstream.core.errors import NbstreamError
from nbstream.core.rows import Row

_SAMPLE = files("nbstream").joinpath("data/model_written_posts.tsv")


def paced(rows: Iterable[Row], rate: float) -> Iterator[Row]:
    started = time.monotonic()
    for number, row in enumerate(rows):
        if (early := started + number / rate - time.monotonic()) > 0:
            time.sleep(early)
        yield row


@click.command()
@click.argument("path", metavar="[INPUT]", default=str(_SAMPLE))
@click.option(
    "--rate",
    type=click.FloatRange(0, min_open=True),
    default=20,
    help="Rows a second [default: 20].",
)
@input_options
@server_options
def main(path: str, rate: float, **options: Any) -> None:
    """Push INPUT, or the bundled sample of model-written posts, at a set rate."""
    # process 1 of a container ignores it otherwise
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        with connected() as client, Reporter("Pushing") as reporter:
            rows = reporter.good(open_inputs((path,), model=client, labels="optional", **options))
            report = client.push_rows(paced(rows, rate), reporter, live=True)
            say(f"Pushed {report.learn:,} to learn and {report.classify:,} to classify.")
    except NbstreamError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
