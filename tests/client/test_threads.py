"""Threads that learn a few texts each share batches, and still get their own answers."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import nbstream
from benchmarks.harness import Workers, wait_until
from nbstream.client import requests, threads
from nbstream.core.labels import Labels
from nbstream.core.rows import make_row
from tests.support import generated, raw, reference_counts, stored_counts


def gathered():
    groups = threads.shared._latest.values()
    return sum(len(group.requests) for group in groups)


def test_each_thread_gets_its_own_report_or_error_from_a_shared_batch(server, alone):
    alone.create(labels=["red", "green", "blue"])
    texts, labels = generated(20)

    def learn(text, label, identifier):
        with nbstream.connect(server.url, timeout=60) as own:
            return own.learn([text], [label], [identifier])

    with ThreadPoolExecutor(23) as pool:
        good = [pool.submit(learn, texts[0], labels[0], 0)]
        wait_until(lambda: alone.stats().queued)
        good += [pool.submit(learn, texts[n], labels[n], n) for n in range(1, 20)]
        again = pool.submit(learn, texts[0], labels[0], 0)
        unknown, refused = (
            pool.submit(learn, None, "red", "x"),
            pool.submit(learn, "a", "pink", "y"),
        )
        wait_until(lambda: gathered() == 22)
        with Workers(server.url, 1):
            assert [own.result().learned for own in good] == [1] * 20
    assert (again.result().learned, again.result().duplicates) == (0, 1)
    with pytest.raises(nbstream.RowError, match="no text is known by the id 'x'"):
        unknown.result()
    with pytest.raises(nbstream.RowError, match="only the labels red"):
        refused.result()
    assert stored_counts(alone) == reference_counts(zip(texts, labels, strict=True))
    assert int(raw(alone).hget("nbstream:totals", "steps")) < 10


def test_an_interrupted_thread_leaves_no_other_waiting(alone):
    first_may_end, calls = threading.Event(), []

    def work(_client, requests):
        calls.append(len(requests))
        if len(calls) == 2:
            raise KeyboardInterrupt
        first_may_end.wait()
        return ["done"] * len(requests)

    with ThreadPoolExecutor(3) as pool:
        sent = []
        for _ in range(3):
            sent.append(pool.submit(threads.shared.do, alone, work, []))
            wait_until(lambda: calls and gathered() == max(1, len(sent) - 1))
        first_may_end.set()
    assert sent[0].result() == "done"
    assert [type(own.exception()) for own in sent[1:]] == [
        KeyboardInterrupt,
        nbstream.UnavailableError,
    ]
    assert threads.shared.do(alone, work, []) == "done"


def test_a_refused_request_leaves_no_mark_on_the_others_labels(nb):
    refused = [make_row("a", "SPAM"), make_row("b", Labels(["x", "y"]))]
    error, report = requests.learn(nb, [refused, [make_row("c", "spam")]])
    assert isinstance(error, nbstream.RowError)
    assert (report.learned, nb.stats().labels) == (1, {"spam": 1})
