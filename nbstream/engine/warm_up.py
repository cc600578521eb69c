"""Load the compiled kernels before the first job, compiling them if this install has not yet."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import event

from nbstream.core.labels import as_set
from nbstream.core.settings import Settings
from nbstream.model.blend import MANY_LABELS
from nbstream.model.fitting import evidence_if_seen_once
from nbstream.model.leaving_out import LeavingOut
from nbstream.model.offline import train
from nbstream.model.tally import Tally
from nbstream.store import blocks
from nbstream.store.commands import setting_counts
from nbstream.store.remembered import Remembered


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, notify: Callable[[], None]) -> None:
        self._notify: Callable[[], None] | None = notify

    def on_start(self, _event: Any) -> None:
        if self._notify:
            self._notify()
            self._notify = None

    def on_end(self, _event: Any) -> None:
        pass


def warm_up(on_compile: Callable[[], None] = lambda: None) -> None:
    with event.install_listener("numba:compile", _FirstCompile(on_compile)):
        model = train(Settings(), ["a b", "c"], ["x", "y"])
        features = model.features(["a"])
        evidence_if_seen_once()
        changes = Tally(model.settings, features.tokens, ["x"]).changes()
        model.probabilities(features)
        many = list(map(str, range(MANY_LABELS)))  # these are summed in single precision
        train(Settings(), many, many).probabilities(features)
        counts = model.counts.after(changes)
        list(setting_counts("", counts.named))
        blocks.pack(blocks.Classified.of([("id", Remembered(1, "x", 0.5, "a"))]))
        LeavingOut(model).signals(features, np.array([[True, False]]), np.ones(1, np.int64))
        train(Settings(multi_label=True, clues=("a",)), ["a"], [as_set("x")]).probabilities(
            features, [{"a": "b"}]
        )
