"""The posts in X, Bluesky and Mastodon streams. Other events are passed over."""

from collections.abc import Callable, Iterator
from html.parser import HTMLParser
from typing import Any

from nbstream.core.rows import parse_json
from nbstream.readers.objects import Shape, dig
from nbstream.readers.options import Options

Post = tuple[Any, str]


def _first_text(post: Any, *paths: str) -> str | None:
    return next((text for path in paths if isinstance(text := dig(post, path), str)), None)


def _x(event: Any) -> Iterator[Post]:
    data = dig(event, "data", event)
    for post in data if isinstance(data, list) else [data]:
        whole = dig(post, "retweeted_status") or post
        text = _first_text(
            whole, "note_tweet.text", "extended_tweet.full_text", "full_text", "text"
        )
        if text is not None:
            yield dig(post, "id_str") or dig(post, "id"), text


def _bluesky(event: Any) -> Iterator[Post]:
    outer = dig(event, "payload") or event
    commit = dig(outer, "commit") or outer
    text, collection = _first_text(commit, "record.text"), dig(commit, "collection")
    if text is not None and collection == "app.bsky.feed.post":
        yield (
            f"at://{dig(outer, 'did') or dig(event, 'did')}/{collection}/{dig(commit, 'rkey')}",
            text,
        )


class _Visible(HTMLParser):
    """The text of Mastodon's HTML, which splits links and mentions over inline tags."""

    def __init__(self, markup: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag: str, _attributes: Any) -> None:
        if tag in ("p", "br", "li", "blockquote", "pre"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        self.parts.append(data)


def _mastodon(event: Any) -> Iterator[Post]:
    payload = dig(event, "payload", event)
    status = (
        parse_json(payload) if isinstance(payload, str) and payload.startswith("{") else payload
    )
    content = _first_text(status, "reblog.content", "content")
    if content is not None and dig(status, "uri"):
        yield status["uri"], "".join(_Visible(content).parts).strip()


FEEDS: dict[str, Callable[[Any], Iterator[Post]]] = {
    "x": _x,
    "bluesky": _bluesky,
    "mastodon": _mastodon,
}


def feed_shape(name: str, options: Options) -> Shape:
    def rows(event: Any) -> Iterator[dict[str, Any]]:
        label = dig(event, options.label_field or "label")
        for identifier, text in FEEDS[name](event):
            yield {"id": identifier, "text": text, "label": label, "meta": dig(event, "meta")}

    return rows
