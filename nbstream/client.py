"""The Python API."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from nbstream import backup, columns, retrying, sending
from nbstream.batch_sizes import BATCH_CHARACTERS, LEARN_ROWS
from nbstream.batches import Queues
from nbstream.errors import InputError, MissingModelError, ModelError
from nbstream.link import Link
from nbstream.location import locate, model_name
from nbstream.observer import Observer
from nbstream.predictions import Prediction, Predictions
from nbstream.results import ResultReader
from nbstream.rows import LabelGuard, Row, clean_text
from nbstream.schema import (
    CheckReport,
    FailedRow,
    ForgetReport,
    Inspection,
    LearnReport,
    PushReport,
    ReviewItem,
    Settings,
    Stats,
)
from nbstream.spool import Spool, scattered
from nbstream.stats import read_stats
from nbstream.store import failed, keys, models, remembered, wire
from nbstream.store.connection import explained
from nbstream.store.models import Model

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
PathLike = str | os.PathLike[str]


def connect(
    url: str | None = None,
    model: str | None = None,
    *,
    data_dir: PathLike | None = None,
    timeout: float = 30,
) -> "Client":
    """Connect to the Redis at `url`, or to the embedded server, which starts if need be.

    The arguments default to NBSTREAM_REDIS_URL, NBSTREAM_MODEL and NBSTREAM_DATA_DIR. A call gives
    up after `timeout` seconds without Redis, without a worker, or without room in the queues.

    >>> with connect() as nb:
    ...     nb.learn(["I love this phone", "I hate this phone"], ["good", "bad"]).learned
    ...     nb.classify(["love it"])[0].label
    2
    'good'
    """
    name = model_name(model)
    return Client(Link(locate(url, data_dir), timeout), name, timeout)


def _explained(
    method: Callable[Concatenate["Client", Arguments], Result],
) -> Callable[Concatenate["Client", Arguments], Result]:
    @wraps(method)
    def wrapper(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with explained(self.link.url):
            return method(self, *args, **kwargs)

    return wrapper


class Client:
    """One model on one Redis. Safe to share between threads."""

    def __init__(self, link: Link, model: str, timeout: float) -> None:
        self.link, self.model = link, keys.checked_model_name(model)
        self.queues = Queues(link, model, timeout)
        self._redis = link.connection
        self._known: Model | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.link.close()

    def using(self, model: str) -> "Client":
        """A client for another model on the same connection. Closing either closes both."""
        return Client(self.link, model, self.queues.patience)

    # Learning and classifying

    def learn(
        self, texts: Iterable[Any], labels: Iterable[Any], ids: Iterable[Any] | None = None
    ) -> LearnReport:
        """Learn texts and wait until they count. A text of None labels the text that has its id.

        A list with a bad row is refused whole. A generator's good rows go through. Either raises
        `RowError`.
        """
        texts, labels = columns.column(texts, "texts"), columns.column(labels, "labels")
        observer = Observer()
        rows = columns.labelled_rows(texts, labels, columns.optional(ids, "ids"), observer)
        return self.learn_rows(rows, observer, live=not isinstance(texts, Sized))

    @_explained
    def learn_rows(
        self, rows: Iterable[Row], observer: Observer, *, live: bool, refit: bool = False
    ) -> LearnReport:
        """Learn `live` rows as they come. Others are read to the end first, then interleaved."""
        intake, counters = self.intake(), Counter[str]()
        rows = sending.admitted(rows, intake.guard, counters, observer, mixed=False)
        if not live:
            # A file sorted by label is no stream, and would make the rolling accuracy meaningless.
            spool = Spool(rows, (lambda _: 0) if intake.settings.keep_last else scattered)
            observer.raise_failures()
            observer.on_total(len(spool))
            rows = spool.unsorted_if_within(LEARN_ROWS, BATCH_CHARACTERS)
        counters += sending.learn(self.queues, rows, observer, intake, live=live, refit=refit)
        report = LearnReport.model_validate(counters)
        observer.raise_failures(report)
        return report

    @_explained
    def classify(
        self, texts: Iterable[Any], ids: Iterable[Any] | None = None, *, explain: bool = False
    ) -> Predictions:
        """Classify texts and wait. A text with an id is remembered, so a label alone can follow."""
        texts, ids = columns.column(texts, "texts"), columns.optional(ids, "ids")
        return sending.classify_columns(self.queues, texts, ids, explain=explain)

    def push(self, rows: Iterable[Mapping[str, Any] | str]) -> PushReport:
        """Queue rows without waiting: those with a label are learned, the others classified."""
        items, observer = (
            [rows] if isinstance(rows, Mapping) else columns.column(rows, "rows"),
            Observer(),
        )
        made: Iterable[Row] = columns.canonical_rows(items, observer)
        live = not isinstance(items, Sized)
        return self.push_rows(made if live else list(made), observer, live=live)

    @_explained
    def push_rows(self, rows: Iterable[Row], observer: Observer, *, live: bool) -> PushReport:
        guard, counters = self.intake().guard, Counter[str]()
        admitted: Iterable[Row] = sending.admitted(rows, guard, counters, observer, mixed=True)
        if isinstance(rows, list):
            admitted = list(admitted)
            observer.raise_failures()
        report = sending.push(self.queues, admitted, observer, live=live)
        report.skipped = counters["skipped"]
        observer.raise_failures(report)
        return report

    def results(self, group: str = "default", *, follow: bool = False) -> Iterator[Prediction]:
        """The predictions for pushed texts that `group` has not read. `follow` waits for more."""
        with explained(self.link.url):
            yield from ResultReader(self.queues, group).predictions(follow=follow)

    @_explained
    def delete_group(self, group: str) -> bool:
        """Stop keeping results for a group. Give whether there was one."""
        return bool(self._redis.hdel(keys.result_groups(self.model), group))

    @_explained
    def forget(self, ids: Iterable[Any]) -> ForgetReport:
        """Remove texts as if they had never been learned, with every copy kept under their ids."""
        observer = Observer()
        rows = list(columns.forgetting_rows(columns.column(ids, "ids"), observer))
        observer.raise_failures()
        report = ForgetReport.model_validate(
            sending.learn(self.queues, rows, observer, self.intake())
        )
        observer.raise_failures(report)
        return report

    # Looking inside

    @_explained
    def stats(self) -> Stats:
        """A model that does not exist yet has the statistics of an empty one."""
        return read_stats(self._redis, self._find() or Model(self.model, "", Settings()))

    @_explained
    def inspect(self, words: Iterable[str] = (), *, top: int = 10) -> Inspection:
        """Each word's count and probability under each label or, with no words, the most telling."""
        batch = wire.Batch.of(
            [Row(clean_text(word)) for word in columns.column(words, "words")], inspect=max(1, top)
        )
        self._require()
        replies = self.queues.replies(self.queues.submit("classify", batch, awaited=True))
        if len(replies) > 1 or not replies[0].inspection:
            reasons = [reason for reply in replies for reason in reply.failures.values()]
            raise ModelError(
                f"model {self.model!r} could not be inspected: {', '.join(reasons[:1])}"
            )
        return Inspection.model_validate_json(replies[0].inspection)

    @_explained
    def review(self, limit: int = 20) -> list[ReviewItem]:
        """Recent predictions worth a label: the least sure, mixed with a random audit sample."""
        return remembered.review(self._redis, self.model, limit)

    @_explained
    def check(self) -> CheckReport:
        """Recount the ledger in this process and compare. Learning waits meanwhile."""
        from nbstream.recount import check  # loads the tokeniser, which producers never need

        return check(self._redis, self._require())

    @_explained
    def failed(self) -> list[FailedRow]:
        """The rows that were accepted and could not be done, oldest first."""
        return failed.read(self._redis, self.model)

    @_explained
    def retry_failed(self) -> PushReport:
        """Queue the failed rows again. Predictions for them go to `results`."""
        return retrying.retry_failed(self.queues)

    @_explained
    def clear_failed(self) -> int:
        rows = self.failed()
        failed.discard(self._redis, self.model, rows)
        return len(rows)

    # Whole models

    @_explained
    def create(self, /, **settings: Any) -> Settings:
        """Make the model with these `Settings`. It may exist already only with the same ones."""
        wanted = Settings.of(**settings)
        if wanted.strict_holdout and wanted.holdout == 1:
            raise InputError("a strict holdout of 1 would leave no text to learn from")
        if not models.create(self._redis, self.model, wanted) and self.settings() != wanted:
            raise ModelError(
                f"model {self.model!r} exists with other settings; drop it, or export it and "
                "import it into a new model"
            )
        return wanted

    @_explained
    def settings(self) -> Settings:
        return self._require().settings

    @_explained
    def models(self) -> list[str]:
        return models.names(self._redis)

    @_explained
    def drop(self) -> None:
        """Delete the model with its queued batches, results, failures and inbox."""
        models.drop_staging(self._redis, self.model)
        if not models.drop(self._redis, self.model):
            raise MissingModelError(self.model)

    @_explained
    def export_file(self, path: PathLike) -> int:
        """Write the settings and the learned texts as of one moment. Give the number of texts."""
        return backup.export_model(self._redis, self.model, Path(path))

    @_explained
    def import_file(
        self, path: PathLike, *, replace: bool = False, observer: Observer | None = None
    ) -> int:
        """Make the model hold just the file's texts. A model that exists keeps its own settings."""
        return backup.import_model(
            self.queues, Path(path), observer or Observer(), overwrite=replace
        )

    def intake(self) -> sending.Intake:
        """What a sender must know of the model, which may not exist yet."""
        model = self._find()
        known = models.labels(self._redis, model.generation).values() if model else ()
        settings = model.settings if model else Settings()
        guard = LabelGuard(settings.labels, [own.name for own in known])
        return sending.Intake(settings, guard, sum(own.texts for own in known))

    def _find(self) -> Model | None:
        generation, known = models.generation_of(self._redis, self.model), self._known
        if generation is None:
            return None
        if known is None or known.generation != generation:
            known = self._known = models.load(self._redis, self.model, generation)
        return known

    def _require(self) -> Model:
        if (model := self._find()) is None:
            raise MissingModelError(self.model)
        return model
