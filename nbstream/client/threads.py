"""Let small requests that threads make at the same time share batches."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nbstream.client.requests import Work
from nbstream.client.rows_client import RowsClient
from nbstream.core.errors import UnavailableError
from nbstream.core.rows import Row

_MOST_AWAITED = 40
_MOST_KEPT = 100
_SECONDS_TO_RETURN = 50e-6


@dataclass
class _Group:
    """Requests that go together, once the group `ahead` is done."""

    ahead: "_Group | None"
    requests: list[list[Row]] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)
    is_open: bool = True
    done: threading.Event = field(default_factory=threading.Event)


class _Groups:
    """While one group of requests is being done, the next gathers. Its first thread does it for all."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._latest = threading.Lock(), dict[object, _Group]()

    def do(self, client: RowsClient, work: Work, rows: list[Row]) -> Any:
        key = client.link.url, client.model, client.timeout, work
        with self._lock:
            if not ((group := self._latest.get(key)) and group.is_open):
                group = self._latest[key] = _Group(group)
                self._drop_idle()
            place = len(group.requests)
            group.requests.append(rows)
        if place == 0:
            self._lead(group, partial(work, client))
        group.done.wait()
        if not group.answers:
            raise UnavailableError(
                "the thread that was sending these rows was interrupted; send them again"
            )
        if isinstance(answer := group.answers[place], Exception):
            raise answer
        return answer

    def _drop_idle(self) -> None:
        if len(self._latest) > _MOST_KEPT:
            self._latest = {key: own for key, own in self._latest.items() if not own.done.is_set()}

    def _lead(self, group: _Group, work: Callable[[list[list[Row]]], list[Any]]) -> None:
        try:
            if ahead := group.ahead:
                ahead.done.wait()
                if len(ahead.answers) > 1:  # Its threads are likely to come again at once.
                    time.sleep(_SECONDS_TO_RETURN * min(len(ahead.answers), _MOST_AWAITED))
            with self._lock:
                group.is_open = False
            group.answers = work(group.requests)
        except Exception as error:  # noqa: BLE001  # Each request raises it.
            group.answers = [error] * len(group.requests)
        finally:
            with self._lock:
                group.is_open, group.ahead, group.requests = False, None, []
            group.done.set()


#: All of a process's clients share this, since each thread may have its own.
shared = _Groups()
