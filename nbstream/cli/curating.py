"""The commands that set thresholds, and list, correct or remove learned texts."""

import sys
from collections.abc import Callable

import click

from nbstream.cli.common import (
    connected,
    counted,
    json_option,
    plain,
    print_report,
    read_targets,
    say,
    server_options,
    tag_option,
    yes_option,
)

_ids_argument = click.argument("ids", metavar="[ID]...", nargs=-1)
_ROWS_ON_A_TERMINAL = 50


def _asking(question: str, *, yes: bool) -> Callable[[int], None]:
    """`question` has {} where the number of texts goes."""

    def ask(texts: int) -> None:
        if texts and not yes and sys.stdin.isatty():
            click.confirm(
                plain(question.replace("{}", counted(texts, "text"), 1)), abort=True, err=True
            )

    return ask


@click.command()
@click.argument("targets", metavar="[LABEL=PRECISION]...", nargs=-1, callback=read_targets)
@json_option
@server_options
def thresholds(targets: dict[str, float], as_json: bool) -> None:
    """Set or show from where on predictions are sure.

    For example: spam=0.95 ham=0.99. LABEL=none removes a target.
    """
    with connected() as client:
        found = client.thresholds(targets)
    if as_json:
        print(found.model_dump_json())
    elif found.labels:
        from nbstream.cli import reports

        reports.console().print(reports.thresholds(found))
    else:
        say("The model has no thresholds; set one like this: nbstream thresholds spam=0.95")


@click.command()
@_ids_argument
@click.option("--label", metavar="LABEL", help="Only those with this label.")
@tag_option
@click.option("--by", metavar="NAME", help="Only those whose label came from this person or file.")
@click.option("--suspect", is_flag=True, help="Put the likeliest wrong labels first.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    help=f"[default: all, or {_ROWS_ON_A_TERMINAL} on a terminal]",
)
@json_option
@server_options
def texts(
    ids: tuple[str, ...],
    label: str | None,
    tag: dict[str, str] | None,
    by: str | None,
    suspect: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List learned texts, oldest first."""
    as_table = sys.stdout.isatty() and not as_json
    with connected() as client:
        most = limit or (_ROWS_ON_A_TERMINAL if as_table else None)
        found = client.texts(ids or None, label=label, tag=tag, by=by, suspect=suspect, limit=most)
    if not found:
        say("No learned text matches.")
    elif as_table:
        from nbstream.cli import reports

        reports.console().print(reports.learned_texts(found))
        if len(found) == most and not limit:
            say(f"These are the first {most}; --limit shows more.")
    else:
        for text in found:
            print(text.model_dump_json(exclude_none=True))


@click.command()
@_ids_argument
@click.option("--by", metavar="NAME", help="Take back every label from this person or file.")
@click.option(
    "--since", metavar="TIME", help="...given from this time on, or within this long, such as 2h."
)
@yes_option
@json_option
@server_options
def undo(ids: tuple[str, ...], by: str | None, since: str | None, yes: bool, as_json: bool) -> None:
    """Take labels back.

    The earlier label returns, or the text is no longer learned. An ID can be a file, or -, as for `forget`.
    """
    if by is None and (since or not ids):
        raise click.UsageError("give an ID, or --by NAME")
    with connected() as client:
        from nbstream.readers.id_lists import expanded

        ask = _asking("Take labels back from {}?", yes=yes or bool(ids))
        report = client.undo(list(expanded(ids, say)) if ids else None, by, since, confirm=ask)
    print_report(report, f"Restored {counted(report.restored, 'earlier label')}", as_json=as_json)


@click.command()
@_ids_argument
@click.option("-t", "--text", "given", multiple=True, help="A text to forget, whatever its id.")
@tag_option
@click.option("--label", metavar="LABEL", help="Forget every text with this label.")
@yes_option
@json_option
@server_options
def forget(
    ids: tuple[str, ...],
    given: tuple[str, ...],
    tag: dict[str, str] | None,
    label: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Remove texts as if they had never been learned.

    An ID can also be a file of ids, or - for stdin: one a line, or in the column or field `id`.
    """
    if (is_named := bool(ids or given)) == (tag is not None or label is not None):
        raise click.UsageError("give an ID or -t TEXT, or else --tag or --label")
    with connected() as client:
        from nbstream.core.rows import clean_text, text_id
        from nbstream.readers.id_lists import expanded

        holders = client.ids_of(list(map(clean_text, given))) if given else {}
        named = [
            identifier for text, own in holders.items() for identifier in own or [text_id(text)]
        ]
        ask = _asking("Forget {}?", yes=yes or is_named)
        report = client.forget(
            [*expanded(ids, say), *named] if is_named else None, tag, label, confirm=ask
        )
    print_report(report, f"Forgot {counted(report.forgotten, 'text')}", as_json=as_json)


@click.command()
@click.argument("old")
@click.argument("new")
@yes_option
@server_options
def rename(old: str, new: str, yes: bool) -> None:
    """Rename a label, or merge it into one that exists."""
    with connected() as client:
        renamed = client.rename(old, new, confirm=_asking(f"Give {{}} the label {new!r}?", yes=yes))
    print(plain(f"Renamed {old!r} to {new!r} on {counted(renamed, 'text')}."))
