"""The commands that act on a whole model."""

import sys
from pathlib import Path
from typing import Any

import click

from nbstream.cli.common import (
    connected,
    counted,
    json_option,
    plain,
    remembering_options,
    say,
    server_options,
    settings_from,
    settings_options,
    yes_option,
)

_file_argument = click.argument("file", type=click.Path(path_type=Path))


@click.command()
@settings_options
@remembering_options
@server_options
def create(**options: Any) -> None:
    """Make a model with other than the default settings."""
    settings = settings_from(options)
    with connected() as client:
        made = client.create(**settings)
        say(f"Model {client.model!r} ({made.algorithm}) is ready on {client.link.where}.")


@click.command()
@settings_options
@remembering_options
@server_options
def rebuild(**options: Any) -> None:
    """Change settings of a live model, and recount it.

    The settings that are not named stay, whatever their defaults. Learning and classifying go on meanwhile.
    """
    settings = settings_from(options)
    with connected() as client:
        from nbstream.cli.progress import Reporter

        with Reporter("Rebuilding") as reporter:
            made = client.rebuild(reporter, **settings)
        say(f"Rebuilt model {client.model!r} ({made.algorithm}).")


@click.command()
@json_option
@server_options
def check(as_json: bool) -> None:
    """Recount the ledger and compare; exit 1 if they differ."""
    with connected() as client:
        report = client.check()
    if as_json:
        print(report.model_dump_json())
    elif report.ok:
        print(
            f"The {counted(report.counts, 'count')} are exactly those of the {counted(report.texts, 'text')}."
        )
    else:
        print(*map(plain, report.examples), sep="\n")
        say(
            f"nbstream: {counted(report.differences, 'difference')}; "
            "`nbstream rebuild` recounts them"
        )
    sys.exit(0 if report.ok else 1)


@click.command()
@click.option("--retry", is_flag=True, help="Queue them again.")
@click.option("--clear", is_flag=True, help="Delete them.")
@json_option
@server_options
def failed(retry: bool, clear: bool, as_json: bool) -> None:
    """List or requeue the rows that failed."""
    if retry and clear:
        raise click.UsageError("give --retry or --clear, not both")
    with connected() as client:
        if retry:
            report = client.retry_failed()
            again = counted(report.learn + report.classify + report.forget, "row")
            print(report.model_dump_json() if as_json else f"Queued {again} again.")
        elif clear:
            say(f"Deleted {counted(client.clear_failed(), 'failed row')}.")
        elif not (rows := client.failed()):
            say("No row has failed.")
        elif as_json or not sys.stdout.isatty():
            print(*(row.model_dump_json() for row in rows), sep="\n")
        else:
            from nbstream.cli import reports

            cells = ((row.action, row.id or "", (row.text or "")[:80], row.reason) for row in rows)
            reports.console().print(
                reports.table(["action", "id", "text", "reason"], cells, left=4)
            )


@click.command()
@_file_argument
@server_options
def export(file: Path) -> None:
    """Back the model up to one file."""
    if str(file) == "-":
        raise click.UsageError("give a file's name, or /dev/stdout")
    with connected() as client:
        say(f"Exported {counted(client.export_file(file), 'text')} to {file}.")


@click.command("import")
@_file_argument
@click.option("--replace", is_flag=True, help="Replace the texts that the model holds.")
@server_options
def import_(file: Path, replace: bool) -> None:
    """Restore a model from an export.

    A model that exists keeps its own settings.
    """
    with connected() as client:
        from nbstream.cli.progress import Reporter

        with Reporter("Importing") as reporter:
            texts = client.import_file(file, replace=replace, observer=reporter)
        say(f"Model {client.model!r} now holds {counted(texts, 'text')}.")


@click.command()
@json_option
@server_options
def models(as_json: bool) -> None:
    """List the models."""
    import json

    with connected() as client:
        names = client.models()
    if as_json:
        print(json.dumps(names, ensure_ascii=False))
    elif names:
        print(*names, sep="\n")
    else:
        say("There are no models yet.")


@click.command()
@yes_option
@server_options
def drop(yes: bool) -> None:
    """Delete a model with all that it holds."""
    with connected() as client:
        if not yes and sys.stdin.isatty() and client.model in client.models():
            click.confirm(
                f"Delete model {client.model!r} from {client.link.where}?", abort=True, err=True
            )
        client.drop()
        say(f"Dropped model {client.model!r}.")
