"""Options and helpers that several commands share."""

import codecs
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import click

from nbstream.core import defaults
from nbstream.readers.options import FORMATS

if TYPE_CHECKING:
    from nbstream.client.api import Client
    from nbstream.core.reports import Report

Command = TypeVar("Command", bound=Callable[..., Any])

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """Users' text on one line, with nothing that a terminal would obey."""
    return _CONTROL.sub(" ", str(text))


def say(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_report(report: "Report", sentence: str, *, as_json: bool) -> None:
    """`sentence` tells of the report's first counter; the others follow where they are not 0."""
    rest = [(name, count) for name, count in list(report)[1:] if count]
    others = [f"{count:,} {name.removesuffix('s' * (count == 1))}" for name, count in rest]
    print(report.model_dump_json() if as_json else "; ".join([sentence, *others]) + ".")


def _stacked(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _keep_in_context(context: click.Context, option: click.Parameter, value: object) -> None:
    if value is not None:
        context.meta[f"nbstream.{option.name}"] = value


def _shared(name: str, metavar: str, description: str, **more: Any) -> Callable[[Any], Any]:
    """An option that may come before or after the command's name."""
    return click.option(
        name,
        metavar=metavar,
        help=description,
        expose_value=False,
        callback=_keep_in_context,
        **more,
    )


def _encoding(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    try:
        b"a".decode(name or "utf-8", "replace")
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a known encoding") from None
    return name and codecs.lookup(name).name


def _joined(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> str | None:
    return ",".join(given) or None


def _tags(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str] | None:
    from nbstream.core.notes import tags_from_pairs

    return tags_from_pairs(given)


def read_targets(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, float]:
    targets = {}
    for label, _, value in (pair.rpartition("=") for pair in given):
        if not (label and re.fullmatch(r"none|[0-9]*\.?[0-9]+%?", value)):
            raise click.BadParameter("write it like spam=0.95, or spam=none to remove it")
        targets[label] = (
            0 if value == "none" else float(value.rstrip("%")) / (100 if "%" in value else 1)
        )
    return targets


def _delimiter(_context: click.Context, _option: click.Parameter, given: str | None) -> str | None:
    if given is not None and (not given or set(given) & set('"\r\n')):
        raise click.BadParameter("it must be some characters other than quotes and line breaks")
    return "\t" if given in ("\\t", "tab") else given


def _commas(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> tuple[str, ...]:
    return tuple(part.strip() for value in given for part in value.split(",") if part.strip())


server_options = _stacked(
    _shared(
        "--redis", "URL", "Redis or Valkey to use [env NBSTREAM_REDIS_URL; default: embedded]."
    ),
    _shared("--data-dir", "DIR", "The embedded server's folder [env NBSTREAM_DATA_DIR]."),
    _shared("--model", "NAME", f"The model [env NBSTREAM_MODEL; default: {defaults.MODEL}]."),
    _shared(
        "--timeout",
        "SECONDS",
        f"Give up after this long without Redis, a worker or room [default: {defaults.TIMEOUT_SECONDS}].",
        type=click.FloatRange(0),
    ),
)

input_options = _stacked(
    click.option("--text-field", metavar="NAME", help="The text's column or dotted JSON path."),
    click.option(
        "--label-field",
        metavar="NAME",
        multiple=True,
        callback=_joined,
        help="The label's column or path; A,B,C for a column of yes or no for each label.",
    ),
    click.option("--label", metavar="LABEL", help="Give every text this label."),
    click.option(
        "--labels-file", metavar="FILE", help="A file with each text's label, one a line."
    ),
    click.option(
        "--label-threshold", type=float, help="Label a score 1 from this value up, and 0 below it."
    ),
    click.option(
        "--label-separator", metavar="S", help="What is between several labels in one cell."
    ),
    click.option(
        "--tag-field",
        "tag_fields",
        metavar="NAME",
        multiple=True,
        callback=_commas,
        help="A column or path to keep as a tag; may be repeated.",
    ),
    click.option(
        "--time-field", metavar="NAME", help="The column or path that says when a text was written."
    ),
    click.option("--by", metavar="NAME", help="Who gave the labels [default: the file's name]."),
    click.option("--id-field", metavar="NAME", help="The id's column or path, or `none`."),
    click.option("--format", type=click.Choice(FORMATS), help="Override the detected format."),
    click.option(
        "--encoding", metavar="NAME", callback=_encoding, help="Override the detected encoding."
    ),
    click.option(
        "--delimiter", metavar="S", callback=_delimiter, help="Override the detected separator."
    ),
    click.option(
        "--as-is", is_flag=True, help="Take the texts and labels as they are, however unlikely."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)

keep_option = click.option(
    "--keep", metavar="A,B", multiple=True, callback=_commas, help="Columns to return as meta."
)
tag_option = click.option(
    "--tag", metavar="NAME=VALUE", multiple=True, callback=_tags, help="A tag; may be repeated."
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask, even on a terminal.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

# `Settings` says which values are allowed. An option that is not given has the value None.
settings_options = _stacked(
    click.option(
        "--algorithm",
        type=click.Choice(get_args(defaults.AlgorithmName)),
        help=f"[default: {defaults.ALGORITHM}]",
    ),
    click.option(
        "--alpha",
        type=float,
        help=f"Smoothing of multinomial and complement [default: {defaults.ALPHA:g}].",
    ),
    click.option(
        "--holdout", type=float, help=f"Share of texts scored [default: {defaults.HOLDOUT}]."
    ),
    click.option(
        "--holdout-window",
        type=int,
        help=f"Outcomes in the rolling accuracy [default: {defaults.HOLDOUT_WINDOW}].",
    ),
    click.option(
        "--strict-holdout/--no-strict-holdout",
        default=None,
        help="Never count the holdout's texts.",
    ),
    click.option("--keep-last", metavar="N", help="Count only the latest N texts, or `all`."),
    click.option(
        "--labels",
        metavar="A,B",
        multiple=True,
        callback=_commas,
        help="Refuse any other label, or take `any`.",
    ),
    click.option("--stopwords", metavar="FILE", help="Words to ignore, one a line, or `none`."),
    click.option(
        "--user-dict",
        metavar="FILE",
        help="More words for segmentation, in jieba's format, or `none`.",
    ),
    click.option("--han-only/--no-han-only", default=None, help="Keep only Chinese words."),
    click.option(
        "--multi-label/--no-multi-label", default=None, help="Let a text have any number of labels."
    ),
    click.option(
        "--clues",
        metavar="TAG,TAG",
        multiple=True,
        callback=_commas,
        help="Tags that count as evidence, or `none`.",
    ),
)

remembering_options = _stacked(
    click.option(
        "--remember-days",
        type=float,
        help=f"Remember classified texts for a late label [default: {defaults.REMEMBER_DAYS}].",
    ),
    click.option(
        "--remember-mb",
        type=float,
        help=f"...within this much memory [default: {defaults.REMEMBER_MB}].",
    ),
)


def settings_from(options: dict[str, Any]) -> dict[str, Any]:
    """Take the settings that were given out of a command's options."""
    from nbstream.core.errors import InputError
    from nbstream.core.settings import Settings
    from nbstream.readers import word_lists

    given = {name: options.pop(name) for name in Settings.model_fields if name in options}
    given = {name: value for name, value in given.items() if value not in (None, ())}
    for name in given.keys() & {"stopwords", "user_dict"}:
        given[name] = [] if given[name] == "none" else getattr(word_lists, name)(given[name])
    given |= {
        name: None
        for name, off in (("keep_last", "all"), ("labels", ("any",)))
        if given.get(name) == off
    }
    if given.get("clues") == ("none",):
        given["clues"] = ()
    try:
        Settings.of(**given)
    except InputError as error:
        raise click.UsageError(str(error)) from None
    return given


@contextmanager
def connected(*, brings_workers: bool = False, data_dir: str | None = None) -> Iterator["Client"]:
    """A client for the server and model that the options name, or for the embedded `data_dir`."""
    from nbstream.client.location import locate, model_name
    from nbstream.core.errors import InputError

    given = click.get_current_context().meta.get
    try:
        model = model_name(given("nbstream.model"))
    except InputError as error:
        raise click.UsageError(str(error)) from None
    url = None if data_dir else given("nbstream.redis")
    # The embedded server and its worker start while this process does its imports.
    server = locate(url, data_dir or given("nbstream.data_dir"), brings_workers=brings_workers)

    from nbstream.client.api import Client
    from nbstream.client.link import Link

    timeout = given("nbstream.timeout", defaults.TIMEOUT_SECONDS)
    with Client(Link(server, timeout), model, timeout) as client:
        yield client
