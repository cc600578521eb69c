"""The commands that send texts and read predictions."""

import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nbstream.cli.common import (
    connected,
    counted,
    input_options,
    json_option,
    keep_option,
    print_report,
    say,
    server_options,
    tag_option,
)
from nbstream.core.errors import Failure, InputError
from nbstream.readers.options import Options

if TYPE_CHECKING:
    from nbstream.readers.inputs import Inputs

inputs_argument = click.argument("paths", metavar="INPUT...", nargs=-1, required=True)


def open_inputs(paths: tuple[str, ...], **options: Any) -> "Inputs":
    from nbstream.readers.inputs import Inputs

    if options["labels_file"] and (options["label"] or len(paths) > 1):
        raise click.UsageError("--labels-file goes with one INPUT, and without --label")
    if options["labels"] == "ignored" and (options["label"] or options["labels_file"]):
        raise click.UsageError("texts that are only classified take no label")
    return Inputs(paths, Options(say=say, **options))


@click.command()
@inputs_argument
@input_options
@json_option
@server_options
def learn(paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Learn labelled texts, and wait until they count.

    INPUT is a file, a folder with one subfolder per label, or - for stdin.
    """
    with connected() as client:
        from nbstream.cli.progress import Reporter

        inputs = open_inputs(paths, model=client, labels="required", **options)
        with Reporter("Learning") as reporter:
            report = client.learn_rows(
                reporter.good(inputs), reporter, live=inputs.is_live, refit=True
            )
            if inputs.annotations and not (options["label"] or options["labels_file"]):
                from nbstream.integrations.label_studio import note_exported

                note_exported(client, inputs.annotations)
            reporter.end_bar()
            if report.replaced and not options["id_field"]:
                say(
                    f"{counted(report.replaced, 'text')} replaced others with the same id; "
                    "--id-field none keeps both."
                )
            print_report(report, f"Learned {counted(report.learned, 'text')}", as_json=as_json)


@click.command()
@click.argument("paths", metavar="[INPUT]...", nargs=-1)
@click.option("-t", "--text", "texts", multiple=True, help="A text to classify; may be repeated.")
@click.option("--explain", is_flag=True, help="Show which words and pairs decided.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a .csv or .jsonl file.",
)
@click.option(
    "--probabilities", is_flag=True, help="Give a CSV file a column for each label's probability."
)
@tag_option
@keep_option
@input_options
@json_option
@server_options
def classify(
    paths: tuple[str, ...],
    texts: tuple[str, ...],
    tag: dict[str, str] | None,
    explain: bool,
    probabilities: bool,
    output: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Classify texts and print the predictions in order.

    They are a table on a terminal and JSON Lines otherwise.
    """
    if bool(paths) == bool(texts):
        raise click.UsageError("give INPUT (- for stdin) or -t TEXT, but not both")
    if tag and paths:
        raise click.UsageError("--tag goes with -t TEXT; for an INPUT, give --tag-field")
    suffix = output.suffix.lower() if output else None
    if suffix not in (None, ".csv", ".jsonl", ".ndjson") or (explain and suffix == ".csv"):
        raise click.UsageError("--output must end in .jsonl or, without --explain, in .csv")

    with connected() as client:
        from nbstream.cli.output import writer_for
        from nbstream.cli.progress import Reporter, Unreadable
        from nbstream.client.predictions import Predictions
        from nbstream.core.notes import Notes, clean_tags
        from nbstream.core.rows import Row, clean_text

        rows: Iterable[Row | Failure] = [
            Row("classify", t, record=(["text"], [t]), notes=Notes(tags=clean_tags(tag)))
            for t in map(clean_text, texts)
        ]
        live, say_once = False, cache(say)
        if paths and " " in paths[0] and not Path(paths[0]).exists():
            raise InputError(f"there is no file {paths[0]!r}; to classify a text, give it with -t")
        if paths:
            rows = open_inputs(
                paths, model=client, labels="ignored", with_records=suffix == ".csv", **options
            )
            live = rows.is_live
        with_bar = bool(paths) and not live and (output is not None or not sys.stdout.isatty())
        with (
            Reporter("Classifying", with_bar=with_bar) as reporter,
            writer_for(output, as_json=as_json, with_probabilities=probabilities) as write,
        ):

            def deliver(batch: list[Row], predictions: Predictions) -> None:
                for place in predictions.reasons:
                    if isinstance(row := batch[place], Unreadable):
                        predictions.reasons[place] = row.reason
                if not predictions.classes:
                    say_once(f"No prediction: {predictions[-1].reason}.")
                write(batch, predictions)

            good = reporter.good(rows, keep_places=True)
            client.classify_rows(good, reporter, deliver, live=live, explain=explain)


@click.command()
@inputs_argument
@click.option("--classify-only", is_flag=True, help="Ignore any labels in the input.")
@keep_option
@input_options
@json_option
@server_options
def push(paths: tuple[str, ...], classify_only: bool, as_json: bool, **options: Any) -> None:
    """Queue a mixed stream without waiting.

    Rows with a label are learned. The others are classified, for `results` to print.
    """
    with connected() as client:
        from nbstream.cli.progress import Reporter

        inputs = open_inputs(
            paths, model=client, labels="ignored" if classify_only else "optional", **options
        )
        with Reporter("Pushing") as reporter:
            report = client.push_rows(reporter.good(inputs), reporter, live=inputs.is_live)
            reporter.end_bar()
            skipped = f"; {report.skipped:,} skipped" * bool(report.skipped)
            forget = f", {report.forget:,} to forget" * bool(report.forget)
            said = f"Queued {report.learn:,} to learn, {report.classify:,} to classify{forget}{skipped}."
            print(report.model_dump_json() if as_json else said)


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Keep waiting for more.")
@click.option("--group", default="default", metavar="NAME", help="Each group gets each prediction.")
@click.option("--delete-group", metavar="NAME", help="Stop keeping predictions for this group.")
@json_option
@server_options
def results(follow: bool, group: str, delete_group: str | None, as_json: bool) -> None:
    """Print the predictions for pushed texts.

    It starts where the group left off, and ends when the texts pushed so far are answered.
    """
    with connected() as client:
        from nbstream.cli.output import writer_for

        if delete_group is not None:
            if not client.delete_group(delete_group):
                raise InputError(f"model {client.model!r} has no group {delete_group!r}")
            say(f"Deleted group {delete_group!r}.")
            return
        with writer_for(None, as_json=as_json) as write:
            for page in client.result_pages(group, follow=follow):
                write([], page)
