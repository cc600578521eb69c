"""Push a live feed's posts, each once, and apply its deletions."""

import logging
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from hashlib import sha256
from threading import Event
from typing import Any, TypeVar

from nbstream.client.api import Client
from nbstream.core.errors import InputError, OverloadedError, UnavailableError
from nbstream.core.notes import Notes
from nbstream.core.observer import Observer
from nbstream.core.rows import Row, make_row
from nbstream.core.scalars import short_string
from nbstream.core.times import clean_time
from nbstream.core.unicode import fold
from nbstream.integrations import live_feeds
from nbstream.readers.feeds import POSTS, Post
from nbstream.readers.objects import dig

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

_MOST_ROWS, _LONGEST_WAIT = 1000, 0.25
_IDS_KEPT = 100_000
# Jetstream's makers advise going back a few seconds. Its cursor is in microseconds.
_REPLAYED = 5_000_000
_BEHIND_SECONDS, _SECONDS_BETWEEN_WARNINGS = 60, 60
# These are the letters of scripts that put spaces between words.
_SPACED = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\ud7ff_]"


def matcher(words: Sequence[str]) -> Callable[[str], str | None]:
    """Gives the first of `words` that a text has as a whole word, in any case.

    >>> find = matcher(["Acme", "手机"])
    >>> find("#ACME rocks"), find("acmes"), find("我的acme手机"), find("新手机")
    ('Acme', None, 'Acme', '手机')
    """

    def pattern(word: str) -> re.Pattern[str]:
        before, after = (
            f"(?{look}!{_SPACED})" * bool(re.match(_SPACED, edge))
            for look, edge in (("<", word[0]), ("", word[-1]))
        )
        return re.compile(before + re.escape(word) + after)

    patterns = {word: pattern(fold(word)) for word in words}

    def find(text: str) -> str | None:
        folded = fold(text)
        return next((word for word, own in patterns.items() if own.search(folded)), None)

    return find


class Follower:
    """`posts` and `deletions` count what it has queued."""

    def __init__(
        self, client: Client, service: str, url: str, words: Sequence[str], stop: Event
    ) -> None:
        self._client, self._service, self._url, self._stop = client, service, url, stop
        words = list(filter(None, (short_string(word, "word to match") for word in words)))
        self._find = matcher(words) if words else None
        # Another Jetstream server has the same cursors, but other words are another stream.
        self._feed = f"{service}:{sha256(repr(sorted(words)).encode()).hexdigest()[:12]}"
        self._cursor = int(client.bookmark(self._feed) or 0)
        self._resumed_after, self._saved = self._cursor, time.monotonic()
        self._seen = OrderedDict[str, None]()
        self._warned = dict[str, float]()
        self._waiting, self._deleted = list[Row](), list[Row]()
        self._pushed = str(self._cursor)
        self.posts = self.deletions = 0

    def run(self, token: str | None = None) -> None:
        """Go on until `stop` is set."""
        sent = time.monotonic()
        for event in live_feeds.events(self._service, self._address, token, self._stop):
            if event is not None:
                self._take(event)
            if (
                len(self._waiting) >= _MOST_ROWS
                or time.monotonic() - sent > _LONGEST_WAIT
                or event is None
            ):
                self._send()
                sent = time.monotonic()
        self._send()

    def _address(self) -> str:
        return live_feeds.address(self._service, self._url, max(0, self._cursor - _REPLAYED))

    def _take(self, event: Any) -> None:
        cursor = dig(event, "time_us")
        cursor = cursor if isinstance(cursor, int) else 0
        if cursor and (late := time.time() - cursor / 1e6) > _BEHIND_SECONDS:
            self._warn("behind", f"Behind the feed by {late:,.0f} s")
        try:
            for post in POSTS[self._service](event):
                if post.text is None:
                    self._delete(post)
                elif not 0 < cursor <= self._resumed_after:
                    self._add(post, clean_time(cursor))
        except InputError as error:
            self._warn("event", f"Passed over an event: {error}")
        self._cursor = max(self._cursor, cursor)

    def _add(self, post: Post, written: float) -> None:
        word = self._find and self._find(post.text or "")
        if (self._find and not word) or post.id in self._seen:
            return
        if post.alias:  # Mastodon has no cursor, so these are what is known after a restart.
            if self._patiently(lambda: self._client.id_of_alias(str(post.alias))):
                return
            self._patiently(lambda: self._client.note_alias(str(post.alias), post.id))
        self._waiting.append(row := make_row(post.text, None, post.id))
        row.notes = Notes(tags={"match": word} if word else None, time=written)
        self._seen[post.id] = None
        if len(self._seen) > _IDS_KEPT:
            self._seen.popitem(last=False)

    def _delete(self, post: Post) -> None:
        if identifier := post.id or self._patiently(
            lambda: self._client.id_of_alias(str(post.alias))
        ):
            self._deleted.append(Row("forget", None, None, identifier))

    def _send(self) -> None:
        posts, deleted, self._waiting, self._deleted = self._waiting, self._deleted, [], []
        own = {row.id for row in posts}
        # These go before the bookmark moves past them. The others must follow their posts.
        self._forget([row for row in deleted if row.id not in own])
        is_bookmark_old = (
            self._cursor and time.monotonic() - self._saved > _SECONDS_BETWEEN_WARNINGS
        )
        if posts or is_bookmark_old:
            if not self._patiently(lambda: self._push(posts)):
                self._warn(
                    "unread",
                    "Nobody reads `results`, so new predictions go only to `trends` and review",
                )
            self.posts, self._saved = self.posts + len(posts), time.monotonic()
        self._forget([row for row in deleted if row.id in own])

    def _forget(self, rows: list[Row]) -> None:
        if rows:
            self._patiently(lambda: self._client.push_rows(rows, Observer(), live=False))
            self.deletions += len(rows)

    def _push(self, posts: list[Row]) -> bool:
        """Give whether they get results. An earlier attempt may have gone through without an answer."""
        cursor = str(self._cursor)
        if self._cursor and self._client.bookmark(self._feed) == cursor != self._pushed:
            is_listed = True
        else:
            is_listed = self._client.push_posts(posts, self._feed, cursor)
        self._pushed = cursor
        return is_listed

    def _patiently(self, call: Callable[[], Result]) -> Result:
        """Wait for Redis, or for room in the queues. The feed is not read meanwhile."""
        while True:
            try:
                return call()
            except (OverloadedError, UnavailableError) as error:
                self._warn("waiting", f"Falling behind the feed: {error}")
                if self._stop.wait(0.5):
                    raise

    def _warn(self, kind: str, message: str) -> None:
        if time.monotonic() >= self._warned.get(kind, 0):
            self._warned[kind] = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            logger.warning("%s", message)
