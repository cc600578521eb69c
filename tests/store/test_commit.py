"""A large commit is a transaction, which must be whole or absent whatever happens while it is sent."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbstream.core.rows import make_row
from nbstream.engine.replica import Replica
from nbstream.model.tally import NamedCounts
from nbstream.store import keys
from nbstream.store.commands import packed, setting_counts
from nbstream.store.commit import Commit
from nbstream.text.names import joined
from tests.support import (
    claim,
    generated,
    learn_here,
    model_of,
    raw,
    reference_counts,
    stored_counts,
    submit,
)

TEXTS, LABELS = generated(1000)


class Scene:
    """A worker in this process, with one batch in hand."""

    def __init__(self, client, monkeypatch):
        self.client, self.redis, self._patch = client, raw(client), monkeypatch
        client.create(holdout=0)
        self.model = model_of(client)
        submit(client, list(map(make_row, TEXTS, LABELS)))
        self.lease = claim(client)
        # These tests are about the commit of the rows, so no fit may add another.
        monkeypatch.setattr("nbstream.engine.refit.is_stale", lambda *_, **__: False)

    def learn(self, lease):
        learn_here(lease, Replica(self.client.link.connection, "here", self.model))

    def learn_despite(self, event, before):
        """`event` happens once, just before the commit's method `before`."""
        method, events = getattr(Commit, before), [event]

        def interrupted(*arguments):
            if events:
                events.pop()()
            return method(*arguments)

        self._patch.setattr(Commit, before, interrupted)
        self.learn(copy.copy(self.lease))
        assert not events

    def calls(self, name):
        return self.redis.info("commandstats").get(f"cmdstat_{name}", {"calls": 0})["calls"]

    def assert_learned_once(self):
        assert stored_counts(self.client) == reference_counts(zip(TEXTS, LABELS, strict=True))
        assert (self.client.stats().texts, self.client.stats().queued) == (len(TEXTS), 0)
        assert self.client.check().ok


@pytest.fixture
def scene(alone, monkeypatch):
    return Scene(alone, monkeypatch)


counts = st.dictionaries(
    st.text(st.characters(codec="utf-8", exclude_characters="\n"), min_size=1, max_size=40),
    st.just(0) | st.integers(0, 2**47),
)


@given(st.dictionaries(st.sampled_from(["x", "好", "a b"]), counts))
def test_counts_are_packed_as_hiredis_would(by_label):
    new = NamedCounts(
        {label: len(own) for label, own in by_label.items()},
        joined([name for own in by_label.values() for name in own]),
        np.array([count for own in by_label.values() for count in own.values()], np.int64),
    )
    expected = []
    for label, own in by_label.items():
        key = keys.counts("g", label)
        expected += packed(
            [("HSET", key, [part for pair in own.items() if pair[1] for part in pair])]
        )
        expected += packed([("HDEL", key, [name for name, count in own.items() if not count])])
    assert list(setting_counts("g", new)) == expected


moments = pytest.mark.parametrize("before", ["__enter__", "add", "end"])


def test_undisturbed_it_is_one_transaction(scene):
    scene.learn(scene.lease)
    assert scene.calls("exec") == 1
    scene.assert_learned_once()


@moments
@pytest.mark.parametrize(
    "sent",
    [
        "SCRIPT FLUSH",
        "CLIENT KILL TYPE normal",
        "CONFIG SET maxmemory 1",
        "ACL SETUSER default -watch -exec",
    ],
)
def test_it_goes_through(scene, sent, before):
    scene.learn_despite(lambda: scene.redis.execute_command(*sent.split()), before)
    scene.assert_learned_once()


@moments
def test_nothing_is_written_during_a_pause(scene, before):
    scene.learn_despite(lambda: scene.redis.set(keys.pause("default"), "held"), before)
    assert stored_counts(scene.client) == {}
    scene.redis.delete(keys.pause("default"))
    scene.learn(claim(scene.client))
    scene.assert_learned_once()


@moments
def test_it_cannot_undo_what_was_committed_meanwhile(scene, before):
    def overtake():
        scene.learn(copy.copy(scene.lease))
        scene.client.push([{"text": TEXTS[0] + " more", "label": LABELS[0]}])
        scene.learn(claim(scene.client))

    scene.learn_despite(overtake, before)
    assert scene.client.stats().texts == len(TEXTS) + 1
    assert scene.client.check().ok


@moments
def test_it_leaves_nothing_of_a_dropped_model(scene, before):
    scene.learn_despite(scene.client.drop, before)
    assert scene.redis.keys("nbstream:model:*") == []


@moments
def test_counts_from_a_replica_that_differs_from_redis_are_refused(scene, before):
    state = keys.state(scene.model.generation)
    scene.learn_despite(lambda: scene.redis.hset(state, "tip", "as after a failover"), before)
    assert stored_counts(scene.client) == {}
    scene.learn(claim(scene.client))
    scene.assert_learned_once()
