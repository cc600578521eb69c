"""The Python API. In the examples, `nb` is a client for a model that has learned two texts about phones."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from functools import partial
from pathlib import Path
from typing import Any, Self

from nbstream.client import (
    backup,
    columns,
    pushing,
    rebuilding,
    requests,
    reviewing,
    sending,
    threads,
)
from nbstream.client.curating import CuratingClient
from nbstream.client.link import Link
from nbstream.client.location import locate, model_name
from nbstream.client.predictions import Prediction, Predictions
from nbstream.client.results import ResultReader
from nbstream.client.rows_client import explained
from nbstream.client.stats import read_stats
from nbstream.client.trends import read_trends
from nbstream.core import defaults
from nbstream.core.errors import MissingModelError, ModelError
from nbstream.core.observer import Observer
from nbstream.core.reports import (
    CheckReport,
    FailedRow,
    Inspection,
    LearnReport,
    PushReport,
    ReviewItem,
    Stats,
    Trend,
)
from nbstream.core.rows import Row, clean_id, make_row
from nbstream.core.scalars import short_string
from nbstream.core.settings import Settings
from nbstream.store import errors, ledger, models, results, wire
from nbstream.store.failed import Failures
from nbstream.store.models import Model

PathLike = str | os.PathLike[str]


def connect(
    url: str | None = None,
    model: str | None = None,
    *,
    data_dir: PathLike | None = None,
    timeout: float = defaults.TIMEOUT_SECONDS,
) -> "Client":
    """Connect to the Redis at `url`, or to the embedded server, which starts if need be.

    The arguments default to NBSTREAM_REDIS_URL, NBSTREAM_MODEL and NBSTREAM_DATA_DIR. A call gives
    up after `timeout` seconds without Redis, without a worker, or without room in the queues.

    >>> with connect() as embedded:
    ...     embedded.learn(["I love this phone", "I hate this phone"], ["good", "bad"]).learned
    ...     embedded.classify(["love it"])[0].label
    2
    'good'
    """
    name = model_name(model)
    return Client(Link(locate(url, data_dir), timeout), name, timeout)


class Client(CuratingClient):
    """One model on one Redis. It is safe to share between threads."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. The embedded server stops once its last client has closed."""
        self.link.close()

    def using(self, model: str) -> "Client":
        """A client for another model on the same connection. Closing either closes both.

        >>> nb.using("tickets").stats().texts
        0
        """
        return Client(self.link, model, self.timeout)

    # Learning and classifying

    def learn(
        self,
        texts: Iterable[Any],
        labels: Iterable[Any],
        ids: Iterable[Any] | None = None,
        *,
        tags: Any = None,
        by: str | None = None,
    ) -> LearnReport:
        """Learn texts and wait until they count. A text of None labels the text that has its id.

        A label can be a list of all that apply. `tags` is a mapping for each text, or a DataFrame, and
        `by` says who gave the labels. A list with a bad row is refused whole. A generator's good rows
        go through. Either raises `RowError`.

        >>> nb.learn(["Works well"], ["bad"], ids=[7]).learned
        1
        >>> nb.learn([None], ["good"], ids=[7]).relabelled
        1
        """
        texts, observer = columns.column(texts, "texts"), Observer()
        rows = partial(columns.labelled_rows, texts, labels, ids=ids, tags=tags, by=by)
        if not requests.is_small(texts):
            return self.learn_rows(rows(observer), observer, live=not isinstance(texts, Sized))
        report: LearnReport = threads.shared.do(self, requests.learn, requests.checked(rows))
        return report

    @explained
    def classify(
        self,
        texts: Iterable[Any],
        ids: Iterable[Any] | None = None,
        *,
        tags: Any = None,
        explain: bool = False,
    ) -> Predictions:
        """Classify texts and wait. A text with an id is remembered, so that its label alone can follow.

        >>> nb.classify(["love it", "hate it"]).labels
        ['good', 'bad']
        """
        given = (
            columns.column(texts, "texts"),
            columns.optional(ids, "ids"),
            columns.tag_rows(tags),
        )
        predictions = sending.classify_columns(self._submitter, *given, explain=explain)
        predictions.row_names = texts.index if hasattr(texts, "iloc") else ()  # type: ignore[attr-defined]
        return predictions

    def push(self, rows: Iterable[Mapping[str, Any] | str]) -> PushReport:
        """Queue rows without waiting: those with a label are learned, and the others classified.

        >>> nb.push([{"text": "Broke at once", "label": "bad"}, {"id": 1, "text": "It broke"}])
        PushReport(learn=1, classify=1, forget=0, skipped=0)
        """
        items = [rows] if isinstance(rows, Mapping) else columns.column(rows, "rows")
        observer = Observer()
        made: Iterable[Row] = columns.canonical_rows(items, observer)
        live = not isinstance(items, Sized)
        return self.push_rows(made if live else list(made), observer, live=live)

    def results(self, group: str = "default", *, follow: bool = False) -> Iterator[Prediction]:
        """The predictions for pushed texts that `group` has not read. `follow` waits for more.

        >>> _ = nb.push([{"id": "c1", "text": "love it"}])
        >>> [(prediction.id, prediction.label) for prediction in nb.results()]
        [('c1', 'good')]
        """
        with errors.explained(self.link.url):
            yield from ResultReader(self._submitter, group).predictions(follow=follow)

    @explained
    def delete_group(self, group: str) -> bool:
        """Stop keeping results for a group. Give whether there was one.

        >>> list(nb.results("archive")), nb.delete_group("archive")
        ([], True)
        """
        return results.delete_group(self._connection, self.model, group)

    # Looking inside

    @explained
    def stats(self) -> Stats:
        """The labels, rolling figures and queues. A model that does not exist has those of an empty one.

        >>> nb.stats().labels
        {'bad': 1, 'good': 1}
        """
        return read_stats(self._connection, self._find() or Model(self.model, "", Settings()))

    @explained
    def inspect(self, words: Iterable[str] = (), *, top: int = 10) -> Inspection:
        """Each word's count and probability under each label or, with no words, the most telling.

        >>> nb.inspect(["love"]).words["love"]["good"].count
        1
        """
        rows = [make_row(word) for word in columns.column(words, "words")]
        self._require()
        replies = self._submitter.ask("classify", wire.Batch.of(rows, inspect=max(1, top)))
        if len(replies) > 1 or not replies[0].inspection:
            reasons = [reason for reply in replies for reason in reply.failures.values()]
            raise ModelError(
                f"model {self.model!r} could not be inspected: {', '.join(reasons[:1])}"
            )
        return Inspection.model_validate_json(replies[0].inspection)

    @explained
    def review(
        self, limit: int = 20, *, by: str | None = None, skip: Iterable[Any] = ()
    ) -> list[ReviewItem]:
        """Recent predictions worth a label: the least sure, mixed with a random audit sample.

        A moderator who is named in `by` holds their items for five minutes, or until they ask again.

        >>> _ = nb.classify(["this phone"], ids=["c1"])
        >>> [(item.id, item.text) for item in nb.review()]
        [('c1', 'this phone')]
        """
        model = self._find()
        skipped = {clean_id(own) or "" for own in columns.column(skip, "skip")}
        return (
            reviewing.review(self._connection, model, limit, short_string(by, "`by`"), skipped)
            if model
            else []
        )

    @explained
    def trends(
        self, per: str | None = None, every: str | float = "1h", since: Any = None
    ) -> list[Trend]:
        """The predictions for texts that were pushed or had an id, by period and perhaps `per` tag.

        >>> _ = nb.classify(["love it"], ids=["c1"], tags=[{"brand": "acme"}])
        >>> [(trend.group, trend.predicted) for trend in nb.trends(per="brand")]
        [('acme', {'bad': 0, 'good': 1})]
        """
        return read_trends(self._connection, self._require(), per, every, since)

    @explained
    def check(self) -> CheckReport:
        """Recount the ledger in this process, and compare it with the counts. Learning waits meanwhile.

        >>> nb.check().ok
        True
        """
        # This loads the tokeniser, which producers never need.
        from nbstream.client.recount import check

        model = self._require()
        return check(
            self._connection, rebuilding.settled(self._submitter) if model.is_outdated else model
        )

    @explained
    def failed(self) -> list[FailedRow]:
        """The rows that were accepted and could not be done, oldest first.

        >>> _ = nb.push([{"id": "never seen", "label": "good"}, "a text"]), list(nb.results())
        >>> [(row.action, row.id) for row in nb.failed()]
        [('learn', 'never seen')]
        """
        return Failures(self._connection, self.model).rows

    @explained
    def retry_failed(self) -> PushReport:
        """Queue the failed rows again. Predictions for them go to `results`.

        >>> _ = nb.push([{"id": "never seen", "label": "good"}])
        >>> nb.retry_failed().learn
        1
        """
        observer = Observer()
        pushing.retry_failed(self._submitter, observer)
        return PushReport.model_validate(observer.outcomes)

    @explained
    def clear_failed(self) -> int:
        """Delete the failed rows, and give their number.

        >>> nb.clear_failed()
        0
        """
        failures = Failures(self._connection, self.model)
        failures.discard(unreadable_too=True)
        return len(failures.rows)

    # Whole models

    @explained
    def create(self, /, **settings: Any) -> Settings:
        """Make the model with these `Settings`. It may exist already only with the same ones.

        >>> nb.using("tickets").create(keep_last=50_000).keep_last
        50000
        """
        wanted = Settings.of(**settings)
        if not models.create(self._connection, self.model, wanted) and self.settings() != wanted:
            raise ModelError(
                f"model {self.model!r} exists with other settings; change them with `rebuild`"
            )
        return wanted

    @explained
    def rebuild(self, observer: Observer | None = None, /, **settings: Any) -> Settings:
        """Change these settings, keep the others, and recount. The model serves and learns meanwhile.

        >>> nb.rebuild(algorithm="complement").algorithm, nb.stats().texts
        ('complement', 2)
        """
        return rebuilding.rebuild(self._submitter, settings, observer or Observer()).settings

    @explained
    def settings(self) -> Settings:
        """The model's settings.

        >>> nb.settings().algorithm
        'auto'
        """
        return self._require().settings

    @explained
    def models(self) -> list[str]:
        """The names of all models on this Redis.

        >>> nb.model in nb.models()
        True
        """
        return sorted(models.generations(self._connection))

    @explained
    def drop(self) -> None:
        """Delete the model with its queued batches, results, failures and inbox.

        >>> nb.drop()
        >>> nb.model in nb.models()
        False
        """
        if not models.drop(self._connection, self.model):
            raise MissingModelError(self.model)

    @explained
    def export_file(self, path: PathLike) -> int:
        """Write the settings and the learned texts as of one moment. Give the number of texts.

        >>> nb.export_file("backup.jsonl.gz")
        2
        """
        return backup.export_model(self._connection, self._require(), Path(path))

    @explained
    def import_file(
        self, path: PathLike, *, replace: bool = False, observer: Observer | None = None
    ) -> int:
        """Make the model hold the file's texts, and those learned meanwhile. Give their number.

        A model that exists keeps its own settings and thresholds.

        >>> _ = nb.export_file("backup.jsonl.gz")
        >>> nb.using("restored").import_file("backup.jsonl.gz")
        2
        """
        settings, targets, source = backup.read_export(Path(path), may_replace=replace)
        is_new = models.create(self._connection, self.model, settings)
        model = rebuilding.rebuild(self._submitter, {}, observer or Observer(), source)
        if is_new and targets:
            self._set_targets(targets)
        return ledger.size(self._connection, model.generation)
