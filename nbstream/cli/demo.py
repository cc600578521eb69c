"""The `demo` command."""

import tempfile
from importlib.resources import files

import click

from nbstream.cli.common import connected, server_options
from nbstream.cli.serving import workers_in_background

_POSTS_AT_ONCE = 10
_POSTS_PER_LINE = 40
_BAR = 30
_TO_TRY = (
    "Love the new update, it is so fast",
    "Still no refund, and support is useless",
    "物流很快，客服也很耐心",
    "质量太差了，再也不买了",
)


@click.command()
@server_options
def demo() -> None:
    """Watch a model learn from a small sample."""
    sample = files("nbstream").joinpath("data/model_written_posts.tsv").read_text(encoding="utf-8")
    labels, texts = zip(*(line.split("\t") for line in sample.splitlines()), strict=True)
    print(f"Streaming {len(texts)} model-written, model-labelled posts in English and Chinese.")
    print("Each is scored before it is learned.", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="nbstream-") as folder,
        connected(brings_workers=True, data_dir=folder) as client,
        workers_in_background(client, 2),
    ):
        from nbstream.cli.output import table
        from nbstream.core.rows import make_row

        client.create(holdout=1, holdout_window=80)
        for first in range(0, len(texts), _POSTS_AT_ONCE):
            part = slice(first, first + _POSTS_AT_ONCE)
            client.learn(texts[part], labels[part])
            if part.stop == _POSTS_AT_ONCE:
                print("\nposts  rolling accuracy")
            elif part.stop % _POSTS_PER_LINE == 0:
                stats = client.stats()
                accuracy = stats.holdout.accuracy or 0
                print(
                    f"{stats.texts:5}  {'█' * round(accuracy * _BAR):░<{_BAR}} {accuracy:.0%}",
                    flush=True,
                )
        print()
        table()([make_row(text) for text in _TO_TRY], client.classify(_TO_TRY)[:])
    print(
        "\nNext: nbstream learn YOUR_FILE.csv, then nbstream classify -t 'some text', or nbstream up"
    )
