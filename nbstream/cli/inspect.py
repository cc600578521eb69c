"""The commands that look inside a model."""

import time

import click

from nbstream.cli.common import connected, json_option, say, server_options


@click.command()
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option(
    "--top", type=click.IntRange(1, 1000), default=10, help="Telling words per label [default: 10]."
)
@json_option
@server_options
def inspect(words: tuple[str, ...], top: int, as_json: bool) -> None:
    """Show words' counts, or each label's telling words."""
    with connected() as client:
        from nbstream.cli import reports

        found = client.inspect(words, top=top)
        if as_json:
            print(found.model_dump_json())
        else:
            reports.console().print(reports.inspection(found))


@click.command()
@json_option
@click.option("--watch", is_flag=True, help="Refresh every second.")
@server_options
def stats(as_json: bool, watch: bool) -> None:
    """Show labels, rolling accuracy, queues and workers."""
    with connected() as client:
        from nbstream.cli import reports

        if client.model not in client.models():
            say(f"There is no model {client.model!r} yet; `nbstream learn` makes it.")
        console = reports.console()
        while True:
            found = client.stats()
            if as_json:
                print(found.model_dump_json(), flush=True)
            else:
                if watch:
                    console.clear()
                console.print(reports.stats(found))
            if not watch:
                return
            time.sleep(1)
