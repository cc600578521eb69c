"""The `evaluate` command."""

from typing import Any

import click

from nbstream.cli.common import (
    input_options,
    json_option,
    read_targets,
    server_options,
    settings_from,
    settings_options,
)
from nbstream.cli.texts import inputs_argument, open_inputs
from nbstream.core import defaults


@click.command()
@inputs_argument
@click.option("--folds", type=click.IntRange(2), default=10, help="[default: 10]")
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Chooses the folds [default: 0]."
)
@click.option("--compare", is_flag=True, help="Add four classifiers from scikit-learn.")
@click.option(
    "--threshold",
    "targets",
    metavar="LABEL=PRECISION",
    multiple=True,
    callback=read_targets,
    help=f"A target for the table of thresholds [default: {defaults.PRECISION} for every label].",
)
@settings_options
@input_options
@json_option
@server_options
def evaluate(
    paths: tuple[str, ...],
    folds: int,
    seed: int,
    compare: bool,
    targets: dict[str, float],
    as_json: bool,
    **options: Any,
) -> None:
    """Cross-validate, touching no stored model."""
    from nbstream.cli import reports
    from nbstream.cli.progress import Reporter
    from nbstream.client.evaluation import evaluate_rows
    from nbstream.core.settings import Settings

    settings = Settings.of(**settings_from(options))
    inputs = open_inputs(paths, labels="required", **options)
    with Reporter("Evaluating") as reporter:
        found = evaluate_rows(
            reporter.good(inputs),
            settings,
            reporter,
            folds=folds,
            seed=seed,
            compare=compare,
            thresholds=targets,
        )
        reporter.end_bar()
        if as_json:
            print(found.model_dump_json())
        else:
            reports.console().print(reports.evaluation(found))
