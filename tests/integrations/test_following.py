"""`follow`, against local servers that cut, stall and repeat."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event, Thread
from urllib.parse import parse_qs, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from benchmarks.harness import Workers, wait_until
from nbstream.integrations import live_feeds
from nbstream.integrations.following import Follower
from nbstream.store import keys, limits
from tests.support import PHONES, drained, holds, raw


@contextmanager
def feed(handle, **options):
    def handler(socket):
        with suppress(ConnectionClosed):
            handle(socket, parse_qs(urlsplit(socket.request.path).query))

    with serve(handler, "127.0.0.1", 0, **options) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}"


@contextmanager
def following(client, service, url, words=()):
    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(Follower(client, service, url, words, stop).run)
        try:
            yield
        finally:
            stop.set()
        running.result()


def skeets(texts):
    """A text of None deletes the first post."""
    start = time.time_ns() // 1000
    return [
        {
            "did": "did:plc:a",
            "time_us": start + number,
            "kind": "commit",
            "commit": {
                "operation": "create" if text else "delete",
                "collection": "app.bsky.feed.post",
                "rkey": str(number if text else 0),
            }
            | ({"record": {"text": text}} if text else {}),
        }
        for number, text in enumerate(texts)
    ]


def replaying(events):
    def handle(socket, query):
        for event in events:
            if event["time_us"] >= int(query.get("cursor", [0])[0]):
                socket.send(json.dumps(event))
                time.sleep(0.001)
        socket.recv()

    return handle


def counted(client):
    return sum(trend.texts for trend in client.trends())


def test_cuts_stalls_and_repeats(nb, monkeypatch):
    monkeypatch.setitem(live_feeds.SILENCE_SECONDS, "bluesky", 0.5)
    events, cursors = skeets(["ACME secret", "acmes", "love #Globex", None, "hate acme"]), []

    def handle(socket, query):
        cursors.append(query.get("cursor"))
        socket.send("{not json")
        for event in events[: 2 * len(cursors) - 1]:
            socket.send(json.dumps(event))
        if len(cursors) > 1:
            socket.recv()

    nb.learn(*PHONES)
    with feed(handle) as url, following(nb, "bluesky", url, ["acme", "globex"]):
        wait_until(lambda: len(cursors) > 3)
    assert cursors[0] is None is not cursors[1]
    assert [(p.id[-1], p.tags["match"]) for p in drained(nb).results()] == [
        ("0", "acme"),
        ("2", "globex"),
        ("4", "acme"),
    ]
    wait_until(lambda: not holds(raw(nb), "ACME secret"))


def test_no_post_is_lost_or_counted_twice_across_kills(nb, cli):
    nb.learn(*PHONES)
    with feed(replaying(skeets([f"love acme {n}" for n in range(1500)]))) as url:
        for goal in (200, 700, 1500):
            with cli.start(
                "follow",
                "bluesky",
                "--url",
                url,
                "--match",
                "other",
                "acme",
                stderr=subprocess.DEVNULL,
            ) as process:
                try:
                    wait_until(lambda: counted(nb) >= goal, 30)  # noqa: B023
                finally:
                    process.kill()
    ids = [prediction.id for prediction in drained(nb).results()]
    assert len(ids) == len(set(ids)) == counted(nb) == 1500


def test_mastodon_across_a_restart(nb):
    def status(number, text):
        payload = {
            "id": str(number),
            "uri": f"https://example.org/{number}",
            "content": f"<p>{text}</p>",
        }
        return {"event": "update", "payload": json.dumps(payload)}

    events = [status(1, "love secret"), status(2, "hate")]

    def handle(socket, query):
        assert (socket.request.path.partition("?")[0], query) == (
            "/api/v1/streaming",
            {"stream": ["public"]},
        )
        for event in events:
            socket.send(json.dumps(event))
        socket.recv()

    nb.learn(*PHONES)
    with feed(handle) as url:
        for goal in (2, 3):
            with following(nb, "mastodon", url):
                wait_until(lambda: counted(nb) >= goal)  # noqa: B023
            events += [{"event": "delete", "payload": "1"}, status(3, "love")]
    assert counted(drained(nb)) == 3
    wait_until(lambda: not holds(raw(nb), "love secret"))


def test_a_refusal_is_explained(cli):
    with feed(None, process_request=lambda socket, _: socket.respond(401, "no")) as url:
        assert "NBSTREAM_MASTODON_TOKEN" in cli("follow", "mastodon", "--url", url, code=1).stderr


def test_it_waits_for_room_and_goes_on_when_nobody_reads_results(server, alone, caplog):
    with Workers(server.url, 1), feed(replaying(skeets(["love"] * 50))) as url:
        alone.learn(*PHONES)
        server.redis.hincrby(keys.activity("default"), "results", limits.UNREAD_RESULTS)
        server.redis.hincrby(keys.totals(), "classify", 1 << 40)
        with following(alone, "bluesky", url):
            wait_until(lambda: "Falling behind" in caplog.text)
            server.redis.hincrby(keys.totals(), "classify", -(1 << 40))
            wait_until(lambda: counted(alone) == 50)
    assert "Nobody reads" in caplog.text
    assert not server.redis.exists(keys.results("default"))
