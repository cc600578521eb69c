"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import gc
import io
import logging
import os
import sys
from typing import Any

import click

from nbstream import __version__
from nbstream.cli import curating, demo, evaluating, inspect, managing, serving, streaming, texts
from nbstream.cli.common import say, server_options
from nbstream.core.errors import NbstreamError


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


class _Commands(click.Group):
    def list_commands(self, _context: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except NbstreamError as error:
            say(f"nbstream: {error}")
            sys.exit(1)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            say(f"nbstream: {error}")
            sys.exit(1)
        except KeyboardInterrupt:
            if context.invoked_subcommand in ("learn", "push"):
                say(
                    "Interrupted. What was sent still goes through; learning it again changes nothing."
                )
            sys.exit(130)


def _tune_for_batches() -> None:
    gc.set_threshold(50_000)  # rows and predictions come by the thousand and hold no cycles
    bytes(16 << 20)  # once it has freed so much, glibc stops mapping each batch's buffers anew
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on a worker's core


@click.group(
    "nbstream",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        demo.demo,
        *(managing.create, managing.rebuild),
        *(texts.learn, texts.classify, texts.push, texts.results),
        *(curating.thresholds, curating.texts, curating.undo, curating.forget, curating.rename),
        *(streaming.follow, streaming.trends),
        *(inspect.inspect, inspect.stats, evaluating.evaluate),
        *(serving.worker, serving.serve, serving.up),
        *(managing.check, managing.failed, managing.export, managing.import_),
        *(managing.models, managing.drop),
    ],
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@server_options
def main() -> None:
    """A text classifier that learns while it runs.

    With no Redis URL, each command uses an embedded server, and the model is there next time.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # JSON is UTF-8 whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    _tune_for_batches()
    logger = logging.getLogger("nbstream")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Messages()]
