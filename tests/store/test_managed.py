"""Restricted users, and URLs as other programs have them."""

import re
from pathlib import Path

import pytest
from rq import Worker
from rq.command import send_shutdown_command

import nbstream
from benchmarks.harness import Workers, wait_until
from nbstream.store import keys, scripts
from tests.support import PHONES, drained, generated

MANUAL = (Path(__file__).parents[2] / "docs/production.md").read_text()


def url_of_user(server, rules):
    server.redis.execute_command("ACL", "SETUSER", "nbstream", "on", ">secret", *rules.split())
    return server.url.replace("//", "//nbstream:secret@")


@pytest.mark.parametrize("user", ["documented", "without dangerous commands"])
def test_a_restricted_user_can_do_everything(server, tmp_path, user):
    [documented] = re.findall(r"^ACL SETUSER nbstream on >\S+ (.*)", MANUAL, re.MULTILINE)
    url = url_of_user(server, documented if user == "documented" else "~* &* +@all -@dangerous")
    with Workers(url, 1, listed_on=server.url) as workers, nbstream.connect(url) as nb:
        nb.learn(*generated(3000), range(3000))
        server.redis.rpush(keys.inbox("default"), '{"id": "q", "text": "reda redb"}')
        assert [prediction.label for prediction in drained(nb).results()] == ["red"]
        assert nb.learn([None], ["red"], [nb.review()[0].id]).learned == 1
        nb.export_file(tmp_path / "model.gz")
        nb.rebuild(keep_last=2000)
        assert nb.import_file(tmp_path / "model.gz", replace=True) == 2000
        assert nb.forget([2999]).forgotten == 1
        assert nb.check().ok
        assert nb.inspect().telling
        assert bool(nb.stats().memory.used) == (user == "documented")
        nb.drop()
        wait_until(lambda: server.redis.keys("rq:finished:*"))
        send_shutdown_command(server.redis, Worker.all(server.redis)[0].name)
        assert workers.supervisor.wait(20) == 0
    denied = {entry["object"] for entry in server.redis.acl_log(100)}
    assert not server.redis.keys("rq:failed:*")
    assert denied <= (set() if user == "documented" else {"info"})


@pytest.mark.parametrize(
    ("rules", "lacking"),
    [
        ("~nbstream:* +@all", r"~rq:\*"),
        ("~rq:* +@all", r"~nbstream:\*"),
        ("~* +@all -@scripting", r"\+@scripting"),
        ("~* +@all -@stream", r"\+@stream"),
    ],
)
def test_a_user_who_lacks_something_is_refused_up_front(server, rules, lacking):
    with pytest.raises(nbstream.UnavailableError, match=f"lacks {lacking};"):
        nbstream.connect(url_of_user(server, rules))
    assert server.redis.keys() == []


def test_scripts_use_only_data_commands_and_time(server):
    sources = Path(scripts.__file__).with_name("lua").rglob("*.lua")
    used = {
        name
        for path in sources
        for name in re.findall(r"\bcall(?:_each)?\('(\w+)'", path.read_text())
    }
    kinds = ("string", "hash", "list", "set", "sortedset", "stream", "keyspace")
    data = {name for kind in kinds for name in server.redis.acl_cat(kind)} - set(
        server.redis.acl_cat("dangerous")
    )
    assert {name.lower() for name in used} - data == {"time"}


@pytest.mark.parametrize("query", ["protocol=3", "decode_responses=True"])
def test_options_in_the_url_that_would_change_the_replies(server, query):
    url = f"{server.url}?{query}"
    with Workers(url, 1, listed_on=server.url), nbstream.connect(url) as nb:
        nb.learn(*PHONES)
        assert nb.classify(["love it"]).labels == ["good"]
