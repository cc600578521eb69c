"""The `demo` command."""

import math
import os
import random
import shutil
import sys
import tempfile
import threading
import time
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nbstream.cli.common import connected, say, server_options
from nbstream.cli.serving import port_option, stop_signal, workers_in_background

if TYPE_CHECKING:
    from nbstream.client.api import Client

_POSTS_AT_ONCE = 10
_POSTS_PER_LINE = 40
_POSTS_AT_FIRST = 150
_BAR = 30
_TO_TRY = (
    "Love the new update, it is so fast",
    "Still no refund, and support is useless",
    "物流很快，客服也很耐心",
    "质量太差了，再也不买了",
)


def _sample() -> tuple[tuple[str, ...], tuple[str, ...]]:
    lines = (
        files("nbstream")
        .joinpath("data/model_written_posts.tsv")
        .read_text(encoding="utf-8")
        .splitlines()
    )
    labels, texts = zip(*(line.split("\t") for line in lines), strict=True)
    return texts, labels


def _show_learning(client: "Client") -> None:
    from nbstream.cli.output import table
    from nbstream.core.rows import make_row

    texts, labels = _sample()
    print(f"Streaming {len(texts)} model-written, model-labelled posts in English and Chinese.")
    print("Each is scored before it is learned.", flush=True)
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


def _stream(client: "Client", stop: threading.Event) -> None:
    """Learn the sample bit by bit, and classify its posts as if about two brands whose moods swing."""
    posts, rng = list(zip(*_sample(), strict=True)), random.Random(0)
    by_mood = [
        [text for text, label in posts if label == mood] for mood in ("negative", "positive")
    ]

    def post(written: float) -> dict[str, object]:
        brand, swing = rng.choice([("acme", 0.3), ("globex", -0.2)])
        text = rng.choice(by_mood[rng.random() < 0.5 + swing * math.sin(written / 600)])
        return {"id": rng.getrandbits(48), "text": text, "tags": {"brand": brand}, "time": written}

    for first in range(0, _POSTS_AT_FIRST, _POSTS_AT_ONCE):
        client.learn(*zip(*posts[first : first + _POSTS_AT_ONCE], strict=True), by="sample")
    client.push([post(time.time() - rng.uniform(0, 3600)) for _ in range(6000)])
    to_learn = iter(posts[_POSTS_AT_FIRST:])
    while not stop.wait(1):
        labelled = [
            {"text": text, "label": label, "by": "sample"} for text, label in islice(to_learn, 1)
        ]
        client.push([*labelled, post(time.time()), post(time.time())])


@click.command()
@click.option(
    "--live", is_flag=True, help="Serve the dashboard on a moving sample stream, until stopped."
)
@port_option
@server_options
def demo(live: bool, port: int) -> None:
    """Watch a model learn from a small sample."""
    with (
        tempfile.TemporaryDirectory(prefix="nbstream-") as folder,
        connected(brings_workers=True, data_dir=folder) as client,
        workers_in_background(client, 2),
    ):
        client.create(holdout=1, holdout_window=80)
        if not live:
            _show_learning(client)
        else:
            from nbstream.web.server import Listener

            with Listener("127.0.0.1", port, None) as listener, ThreadPoolExecutor(1) as pool:
                streaming = pool.submit(_stream, client, stop := stop_signal())
                streaming.add_done_callback(lambda _: stop.set())
                say(f"The dashboard is at {listener.url}, on model-written posts. Ctrl-C stops.")
                if sys.stdout.isatty():
                    webbrowser.open(listener.url)
                listener.serve(client, stop)
                streaming.result()
    if not live:
        command = (
            "nbstream"
            if shutil.which("nbstream")
            else os.path.relpath(Path(sys.executable).with_name("nbstream"))
        )
        print(f"\nNext, open the dashboard on a moving sample stream: {command} demo --live")
