"""The posts and deletions in X, Bluesky and Mastodon streams, and in an archive from X."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from html.parser import HTMLParser
from typing import Any, NamedTuple

from nbstream.core.errors import InputError
from nbstream.core.rows import parse_json
from nbstream.core.times import clean_time
from nbstream.readers.objects import dig
from nbstream.readers.options import Options

_BLUESKY_POST = "app.bsky.feed.post"


class Post(NamedTuple):
    """A `text` of None says that the post was deleted. `fields` is the post as the service sent it.

    Mastodon's deletions name a post by another id, its `alias`.
    """

    id: Any
    text: str | None
    fields: Any = None
    alias: str | None = None


def _first_text(post: Any, *paths: str) -> str | None:
    return next((text for path in paths if isinstance(text := dig(post, path), str)), None)


def _written(fields: Any) -> float:
    """When a post says that it was written. Its author's program wrote that, so it can be anything."""
    with suppress(InputError):
        return clean_time(
            _first_text(
                fields, "created_at", "createdAt", "record.createdAt", "commit.record.createdAt"
            )
        )
    return 0


def _x_text(post: Any, event: Any) -> str | None:
    retweeted = [
        dig(own, "id")
        for own in dig(post, "referenced_tweets") or []
        if dig(own, "type") == "retweeted"
    ]
    included = (own for name in ("tweets", "posts") for own in dig(event, f"includes.{name}") or [])
    original = next((own for own in included if dig(own, "id") in retweeted), None) or dig(
        post, "retweeted_status"
    )
    return _first_text(
        original or post,
        "note_post.text",
        "note_tweet.text",
        "extended_tweet.full_text",
        "full_text",
        "text",
    )


def _x(event: Any) -> Iterator[Post]:
    if not dig(event, "data") and (
        dig(event, "errors") or (dig(event, "title") and dig(event, "type"))
    ):
        problem = dig(event, "errors.0") or event
        raise InputError(f"X sent an error: {_first_text(problem, 'detail', 'message', 'title')}")
    data = dig(event, "data") or dig(event, "tweet") or event
    for post in data if isinstance(data, list) else [data]:
        deleted = (
            dig(post, f"{kind}.{name}")
            for kind in ("delete", "drop")
            for name in ("tweet", "post", "status")
        )
        if gone := next(filter(None, deleted), post if dig(post, "action") == "delete" else None):
            yield Post(dig(gone, "id_str") or dig(gone, "id"), None)
        elif (text := _x_text(post, event)) is not None:
            yield Post(dig(post, "id_str") or dig(post, "id"), text, post)


def _bluesky(event: Any) -> Iterator[Post]:
    outer = dig(event, "payload") or event
    commit = dig(outer, "commit") or outer
    text = _first_text(commit, "record.text")
    if dig(commit, "collection") == _BLUESKY_POST and (
        text is not None or dig(commit, "operation") == "delete"
    ):
        author = dig(outer, "did") or dig(event, "did")
        yield Post(
            f"at://{author}/{_BLUESKY_POST}/{dig(commit, 'rkey')}", text, dig(commit, "record")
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
    payload, kind = dig(event, "payload", event), dig(event, "event")
    if isinstance(error := dig(event, "error"), str):
        raise InputError(f"Mastodon sent an error: {error}")
    if kind == "delete":
        yield Post(None, None, alias=str(payload))
        return
    status = (
        parse_json(payload) if isinstance(payload, str) and payload.startswith("{") else payload
    )
    shown = dig(status, "reblog") or status
    if (content := _first_text(shown, "content")) is not None and dig(status, "uri"):
        parts = _first_text(shown, "spoiler_text"), "".join(_Visible(content).parts).strip()
        yield Post(status["uri"], "\n".join(filter(None, parts)), status, dig(status, "id"))


POSTS: dict[str, Callable[[Any], Iterator[Post]]] = {
    "x": _x,
    "bluesky": _bluesky,
    "mastodon": _mastodon,
}


class Feed:
    """The shape of a feed's events. `passed_over` counts those that are neither posts nor their deletions."""

    def __init__(self, name: str, options: Options) -> None:
        self._posts, self._options = POSTS[name], options
        self.passed_over = 0

    def __call__(self, event: Any) -> list[dict[str, Any]]:
        items = [item for post in self._posts(event) if (item := self._item(post, event))]
        self.passed_over += not items
        return items

    def _item(self, post: Post, event: Any) -> dict[str, Any] | None:
        model, identifier = self._options.model, post.id
        if post.text is None:
            if post.alias and model:
                identifier = model.id_of_alias(post.alias)
            return {"id": identifier, "forget": True} if identifier else None
        if post.alias and model:
            model.note_alias(str(post.alias), identifier)
        fields = {**(event if isinstance(event, dict) else {}), **post.fields}
        label = dig(fields, self._options.label_field or "label")
        return {
            "id": identifier,
            "text": post.text,
            "label": label,
            "meta": dig(event, "meta"),
            "time": _written(fields),
            "fields": fields,
        }
