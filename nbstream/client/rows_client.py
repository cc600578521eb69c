"""The part of the client that front ends build on: streams of rows, followed by an `Observer`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial, wraps
from itertools import chain
from typing import Concatenate, ParamSpec, Self, TypeVar

from nbstream.client import rebuilding, selecting, sending
from nbstream.client.link import Link
from nbstream.client.predictions import Prediction, Predictions
from nbstream.client.pushing import Pusher
from nbstream.client.results import ResultReader
from nbstream.client.spool import Spool, scattered
from nbstream.client.submitter import Submitter, UnreadResultsError
from nbstream.core.admission import admitted, first_of, have_several_labels
from nbstream.core.errors import MissingModelError
from nbstream.core.labels import LabelGuard
from nbstream.core.names import checked_model_name
from nbstream.core.observer import Observer
from nbstream.core.reports import FailedRow, LearnReport, PushReport
from nbstream.core.rows import Row
from nbstream.core.settings import Settings
from nbstream.store import (
    aliases,
    annotations,
    batches,
    errors,
    failed,
    keys,
    ledger,
    models,
    remembered,
    trends,
    wire,
)
from nbstream.store.annotations import Annotations
from nbstream.store.models import Model

__all__ = ["Annotations", "RowsClient", "explained"]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Owner = TypeVar("Owner", bound="RowsClient")


def explained(
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Make a client's method raise nbstream's errors, and not redis-py's."""

    @wraps(method)
    def wrapper(self: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with errors.explained(self.link.url):
            return method(self, *args, **kwargs)

    return wrapper


class RowsClient:
    """If rows are `live`, they may be slow to come, and are sent as they do."""

    def __init__(self, link: Link, model: str, timeout: float) -> None:
        self.link = link
        self.model = checked_model_name(model)
        self.timeout = timeout
        self._submitter = Submitter(link, model, timeout)
        self._connection = link.connection
        # The copies that `for_one_request` makes share this list.
        self._known: list[Model | None] = [None]

    def for_one_request(self) -> Self:
        """A client that does not wait for room, and does not refuse a request that it has begun to send."""
        other = copy(self)
        other._submitter = replace(self._submitter, refuses_at_once=True)
        return other

    @explained
    def label_guard(self, coming: Iterable[Row] = ()) -> LabelGuard:
        """Admits the labels that the model, which may not exist yet, can take.

        If it has learned nothing and the `coming` rows have several labels, it becomes a multi-label model.
        """
        model = self._find()
        known = models.label_names(self._connection, model.generation) if model else {}
        settings = model.settings if model else Settings()
        if (
            not (known or settings.multi_label)
            and settings.algorithm == "auto"
            and have_several_labels(coming)
        ):
            self._submitter.create_model(multi_label=True)
            if not (settings := self._require().settings).multi_label:
                settings = rebuilding.rebuild(
                    self._submitter, {"multi_label": True}, Observer()
                ).settings
        return settings.label_guard(known.values())

    @explained
    def learn_rows(
        self, rows: Iterable[Row], observer: Observer, *, live: bool, refit: bool = False
    ) -> LearnReport:
        """Learn rows, and wait. Unless they are `live`, they are read to the end first, and interleaved."""
        first, rows = first_of(rows, live=live)
        rows = admitted(rows, self.label_guard(first), observer, mixed=False)
        if live:
            sizes = self._submitter.sizes(rows)
        else:
            # A file sorted by label is no stream, and would make the rolling accuracy meaningless.
            keeps_order = (model := self._known[0]) and model.settings.keep_last
            spool = Spool(rows, (lambda _: 0) if keeps_order else scattered)
            observer.raise_failures()
            observer.on_total(len(spool))
            sizes = self._submitter.sizes(spool)
            rows = spool.unsorted_if_within(sizes.learn, sizes.characters)
        sending.learn(self._submitter, rows, sizes, observer, live=live, refit=refit)
        report = LearnReport.model_validate(observer.outcomes)
        observer.raise_failures(report)
        return report

    @explained
    def learn_together(self, rows: list[Row], observer: Observer, *, is_shared: bool) -> None:
        """Learn a few rows that a `label_guard` has let in. They may be several requests'."""
        sizes = self._submitter.sizes(rows)
        sending.learn(self._submitter, rows, sizes, observer, is_shared=is_shared)

    @explained
    def classify_rows(
        self,
        rows: Iterable[Row],
        observer: Observer,
        on_predictions: Callable[[list[Row], Predictions], None],
        *,
        live: bool = False,
        explain: bool = False,
    ) -> None:
        """Give `on_predictions` each batch of rows with its predictions, in input order."""
        sending.classify(
            self._submitter, rows, observer, on_predictions, live=live, explain=explain
        )

    @explained
    def classify_together(self, rows: list[Row], *, explain: bool = False) -> Predictions:
        """A text that fails gets no label, with the reason."""
        return sending.classify_together(self._submitter, rows, explain=explain)

    @explained
    def push_rows(self, rows: Iterable[Row], observer: Observer, *, live: bool) -> PushReport:
        """Queue rows without waiting. A list with a bad row is refused whole."""
        first, rows = first_of(rows, live=live)
        guard = self.label_guard(first)
        good: Iterable[Row] = admitted(rows, guard, observer, mixed=True)
        if isinstance(rows, list):
            good = list(good)
            observer.raise_failures()
        Pusher(
            self._submitter, self._submitter.sizes(good, len(guard.names)), observer, live=live
        ).push(good)
        report = PushReport.model_validate(observer.outcomes)
        observer.raise_failures(report)
        return report

    @explained
    def push_unrepeatable(self, rows: list[Row], unreadable: list[FailedRow]) -> PushReport:
        """Queue rows whose sender never retries. Nothing refuses them, and one that fails is kept."""
        observer = Observer()
        if have_several_labels(rows):
            self.label_guard(rows)
        Pusher(self._submitter, self._submitter.sizes(rows), observer, urgent=True).push(rows)
        failed.keep(self._connection, self.model, unreadable)
        return PushReport.model_validate(observer.outcomes)

    def result_pages(self, group: str, *, follow: bool) -> Iterator[list[Prediction]]:
        """As `results`, many at a time. Asking for the next page marks the last as read."""
        with errors.explained(self.link.url):
            yield from (
                page for _, page in ResultReader(self._submitter, group).pages(follow=follow)
            )

    @explained
    def texts_by_id(self, ids: list[str]) -> dict[str, str]:
        """The learned texts that have these ids."""
        found = (
            ledger.entries(self._connection, model.generation, ids)
            if (model := self._find())
            else {}
        )
        return {identifier: entry.text for identifier, entry in found.items()}

    @explained
    def ids_of(self, texts: Collection[str]) -> dict[str, set[str]]:
        """The ids under which each text is learned or remembered. This reads all the model's texts."""
        found: dict[str, set[str]] = {text: set() for text in texts}
        learned = selecting.entries(self._connection, self._require())
        waiting = remembered.every(self._connection, self.model)
        for identifier, own in chain[tuple[str, ledger.Entry | remembered.Remembered]](
            learned, waiting
        ):
            if own.text in found:
                found[own.text].add(identifier)
        return found

    @explained
    def trend_tags(self) -> list[str]:
        """The tags that texts have lately had."""
        return trends.tags(self._connection, self.model)

    @explained
    def bookmark(self, feed: str) -> str:
        """What came with the last posts that were pushed from this feed."""
        return batches.bookmark(self._connection, self.model, feed)

    @explained
    def push_posts(self, rows: list[Row], feed: str, bookmark: str) -> bool:
        """Queue texts to classify and, in the same step, note how far they take a feed.

        While too many results are unread, these get none, and this gives False.
        """
        submitter = replace(self._submitter, timeout=0)
        batch = wire.Batch.pushed("classify", rows)
        submit = partial(
            submitter.submit, "classify", batch, awaited=False, bookmark=[feed, bookmark]
        )
        try:
            submit()
        except UnreadResultsError:
            batch.unlisted = True
            submit()
        return not batch.unlisted

    @explained
    def note_alias(self, alias: str, identifier: str) -> None:
        """Note another name by which a service may delete the text with this id."""
        aliases.note(self._connection, self.model, alias, identifier)

    @explained
    def id_of_alias(self, alias: str) -> str | None:
        return aliases.resolve(self._connection, self.model, alias)

    @explained
    def version(self) -> str:
        """A name that changes whenever the model's predictions may."""
        return (
            models.version(self._connection, model.generation) if (model := self._find()) else "new"
        )

    @contextmanager
    def annotations(self) -> Iterator[Annotations]:
        """Edit what is known of a labelling tool's annotations. Other processes wait meanwhile."""
        with (
            errors.explained(self.link.url),
            annotations.editing(self._connection, self.model) as known,
        ):
            yield known

    @explained
    def live_workers(self) -> int:
        """How many workers are running. If Redis is away, this fails at once."""
        return batches.status(self.link.probe, self.model).workers

    @explained
    def check_server(self) -> None:
        """Raise if this Redis would evict keys."""
        self._connection.memory().refuse_eviction()

    def inbox_address(self) -> str:
        """Where other programs can push rows for this model."""
        return f"{keys.inbox(self.model)} on {errors.without_secrets(self.link.url)}"

    def _find(self) -> Model | None:
        self._known[0] = model = models.find(self._connection, self.model, self._known[0])
        return model

    def _require(self) -> Model:
        if (model := self._find()) is None:
            raise MissingModelError(self.model)
        return model
