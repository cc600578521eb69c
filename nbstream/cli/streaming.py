"""The commands that follow a live feed, and show what it said."""

import os
import sys

import click

from nbstream.cli.common import connected, counted, json_option, say, server_options
from nbstream.cli.serving import stop_signal


@click.command()
@click.argument("service", type=click.Choice(["bluesky", "mastodon"]))
@click.argument("more_words", metavar="", nargs=-1)
@click.option(
    "--url", metavar="URL", help="The Jetstream server, or the Mastodon server's streaming host."
)
@click.option(
    "--match",
    "words",
    metavar="WORD...",
    multiple=True,
    help="Keep only posts with one of these words, as the tag `match`.",
)
@server_options
def follow(
    service: str, more_words: tuple[str, ...], url: str | None, words: tuple[str, ...]
) -> None:
    """Push a live feed's posts until stopped.

    A token for Mastodon goes in NBSTREAM_MASTODON_TOKEN.
    """
    if more_words and not words:
        raise click.UsageError("words to match go after --match")
    if service == "mastodon" and not url:
        raise click.UsageError("name the Mastodon server with --url")
    stop = stop_signal()
    with connected() as client:
        from nbstream.integrations.following import Follower
        from nbstream.integrations.live_feeds import JETSTREAM

        if not client.stats().labels:
            say(
                f"Model {client.model!r} has learned nothing yet, so posts get no label until it does."
            )
        follower = Follower(client, service, url or JETSTREAM, words + more_words, stop)
        say(f"Following {service}; see `nbstream trends`. Ctrl-C stops.")
        follower.run(os.environ.get("NBSTREAM_MASTODON_TOKEN") if service == "mastodon" else None)
        say(
            f"Queued {counted(follower.posts, 'post')} and {counted(follower.deletions, 'deletion')}."
        )


@click.command()
@click.option("--per", metavar="TAG", help="A row for each of this tag's values.")
@click.option("--every", default="1h", metavar="LENGTH", help="Such as 5m, 1h or 1d [default: 1h].")
@click.option("--since", metavar="TIME", help="From this time on, or within this long, such as 7d.")
@json_option
@server_options
def trends(per: str | None, every: str, since: str | None, as_json: bool) -> None:
    """Show the predicted labels over time.

    Texts count if they were pushed, or classified with an id.
    """
    with connected() as client:
        found = client.trends(per, every, since)
    if not found:
        say("Nothing yet. Texts count if they are pushed, or classified with an id.")
    elif as_json or not sys.stdout.isatty():
        print(*(trend.model_dump_json() for trend in found), sep="\n")
    else:
        from nbstream.cli import reports

        reports.console().print(reports.trends(found))
