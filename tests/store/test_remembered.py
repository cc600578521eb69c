"""Blocks of remembered texts, and their index."""

import random

from hypothesis import given
from hypothesis import strategies as st

from nbstream.core.notes import Notes
from nbstream.store import blocks, remembered
from nbstream.store.remembered import Remembered
from tests.support import PHONES, generated, holds, raw, stored_ledger

words = st.text(st.characters(codec="utf-8"), max_size=20)
texts = st.builds(
    Remembered,
    number=st.integers(1, 2**50),
    label=words,
    confidence=st.sampled_from([0, 0.1234, 1]),
    text=words,
    notes=st.builds(Notes, tags=st.none() | st.just({"forum": "汽车"})),
)


@given(st.lists(st.tuples(words, texts), min_size=1, max_size=8))
def test_a_block_holds_any_texts(named):
    [block, *_] = blocks.pack(blocks.Classified.of(named)).payloads
    assert list(remembered._records(block, remembered.BLOCK_HEAD.size)) == named


def test_a_label_goes_to_the_latest_text_and_erases_every_copy(nb):
    nb.learn(*PHONES)
    for text, tags in (("first draft", {"author": "a1"}), ("second draft", {}), ("final", {})):
        nb.classify([*generated(600)[0], text], [*range(600), "post"], tags=[{}] * 600 + [tags])
    nb.learn([None], ["good"], ["post"])
    assert stored_ledger(nb)["post"] == ("final", "good")
    assert holds(raw(nb), "draft") == []
    assert nb.stats().remembered == 3 * 600
    assert nb.forget(tag={"author": "a1"}).forgotten == 1


def test_ids_that_share_a_hash_stay_apart(nb):
    ids = ["plumless", "buckeroo"]
    assert len(set(remembered.hashes_of([own.encode() for own in ids]))) == 1
    nb.classify(["one", "two"], ids)
    nb.forget(ids[:1])
    nb.learn([None], ["good"], ids[1:])
    assert stored_ledger(nb) == {"buckeroo": ("two", "good")}


def test_the_index_stays_small_and_right_while_blocks_come_and_go(nb):
    nb.create(remember_mb=0.1)
    rng, sent = random.Random(0), 0
    for _ in range(60):
        count = rng.choice([1, 40, 255])
        nb.classify([f"text {n}" for n in range(sent, sent + count)], range(sent, sent + count))
        sent += count
        kept = range(sent - nb.stats().remembered, sent)
        found = remembered.find(nb.link.connection, nb.model, list(map(str, range(sent))))
        assert {i: own.text for i, own in found.items() if not own.is_review_only} == {
            str(n): f"text {n}" for n in kept
        }
    index = sum(map(raw(nb).strlen, raw(nb).scan_iter(f"*:{nb.model}:remembered-index:*")))
    assert len(kept) > 500
    assert index < 3 * len(kept) * remembered.INDEX_ENTRY.itemsize
    assert sent > 5 * len(kept)


def test_an_edit_keeps_its_tags_after_the_first_text_has_gone(nb):
    nb.create(remember_mb=0.1)
    nb.learn(*PHONES)
    nb.classify(["draft"], ["post"], tags=[{"author": "a1"}])
    nb.classify(["filler " * 8000], ["old"])
    nb.classify(["edited secret"], ["post"])
    nb.classify(["filler " * 8000], ["new"])
    assert nb.stats().remembered == 2
    assert nb.forget(tag={"author": "a1"}).forgotten == 1
    assert holds(raw(nb), "secret") == []


def test_an_id_that_repeats_in_a_batch_is_remembered_once(nb):
    nb.learn(*PHONES)
    texts, tags = [f"draft {n}" for n in range(200)], [{"author": "a1"}] + [{}] * 199
    nb.classify(texts, ["post"] * 200, tags=tags)
    assert nb.stats().remembered == 1
    nb.learn([None], ["good"], ["post"])
    assert [(own.text, own.tags) for own in nb.texts(["post"])] == [("draft 199", tags[0])]


def test_the_cap_holds_when_large_blocks_replace_small_ones(nb):
    nb.create(remember_mb=0.1)
    for number in range(400):
        nb.classify(["a"], [number])
    nb.classify(["word " * 80] * 200, range(400, 600))
    assert 200 <= nb.stats().remembered < 250
