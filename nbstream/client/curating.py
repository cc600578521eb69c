"""The part of the client that sets thresholds, and looks at learned texts to correct or remove them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from nbstream.client import columns, rebuilding, selecting, sending
from nbstream.client.rows_client import RowsClient, explained
from nbstream.client.selecting import Wanted
from nbstream.core.errors import InputError
from nbstream.core.labels import as_given, clean_label, label_key, respelled
from nbstream.core.notes import Notes
from nbstream.core.observer import Observer
from nbstream.core.reports import Curves, ForgetReport, LearnedText, Report, Thresholds, UndoReport
from nbstream.core.rows import Row, clean_id
from nbstream.model.cuts import by_key, clean_targets
from nbstream.store import models, thresholds, trends, wire

Outcomes = TypeVar("Outcomes", bound=Report)
#: Is told how many texts are about to change, and may raise to stop that.
Confirm = Callable[[int], object]


class CuratingClient(RowsClient):
    """In the examples, `nb` is a client for a model that has learned two texts about phones."""

    @explained
    def thresholds(self, targets: Mapping[Any, float | None] | None = None) -> Thresholds:
        """Set the precision wanted for some labels, and give every threshold. None removes a label's.

        >>> nb.thresholds({"bad": 0.95}).labels["bad"].cut is None  # Two texts prove nothing.
        True
        """
        self._require()
        if cleaned := clean_targets(targets or {}):
            self._require_labels(label for label, target in cleaned.items() if target)
            self._set_targets(cleaned)
        model = self._require()
        fit = thresholds.read(self._connection, model.generation)
        names = {label_key(label): label for label in fit.targets}
        names |= models.label_names(self._connection, model.generation)
        return fit.cuts.report(by_key(fit.targets), names)

    @explained
    def curves(self) -> Curves:
        """Each label's precision and recall at some of its possible cuts. Learning waits meanwhile.

        >>> nb.curves().labels  # A label's only text cannot be held out.
        {}
        """
        self._require()
        replies = self._submitter.ask("learn", wire.Batch.of([], curves=True))
        return Curves.model_validate_json(replies[-1].inspection or "{}")

    @explained
    def texts(
        self,
        ids: Iterable[Any] | None = None,
        *,
        label: Any = None,
        tag: Mapping[str, Any] | None = None,
        by: str | None = None,
        suspect: bool = False,
        limit: int | None = None,
    ) -> list[LearnedText]:
        """The learned texts that match, oldest first or, with `suspect`, the likeliest wrong labels first.

        >>> [own.text for own in nb.texts(label="good")]
        ['I love this phone']
        """
        model, wanted = self._require(), Wanted.of(label, tag, by)
        named = (
            None if ids is None else list(filter(None, map(clean_id, columns.column(ids, "ids"))))
        )
        names = models.label_names(self._connection, model.generation)
        if not suspect:
            found = {
                i: entry
                for i, entry in selecting.entries(self._connection, model, named)
                if wanted.matches(entry)
            }
            return [
                selecting.shown(i, found[i], names)
                for i in sorted(found, key=lambda i: found[i].arrival)[:limit]
            ]

        # This loads the tokeniser, which producers never need.
        from nbstream.client.suspects import doubted

        doubts = doubted(self._connection, rebuilding.settled(self._submitter), named, wanted)
        ranked = sorted(doubts.items(), key=lambda item: -(item[1].doubt or 0))
        return [
            selecting.shown(identifier, entry, names).model_copy(
                update={"doubt": doubt, "predicted": as_given(respelled(predicted, names) or None)}
            )
            for identifier, (entry, doubt, predicted) in ranked[:limit]
        ]

    @explained
    def undo(
        self,
        ids: Iterable[Any] | None = None,
        by: str | None = None,
        since: Any = None,
        *,
        last: bool = False,
        confirm: Confirm = bool,
    ) -> UndoReport:
        """Take back each id's last label, or every label that `by` has given `since` a time, such as "2h".

        With `last`, only a text's last label goes, and only if `by` gave it.

        >>> _ = nb.learn(["I love this phone", "It rings"], ["bad", "bad"], by="mod-3")
        >>> nb.undo(by="mod-3")
        UndoReport(restored=1, removed=1, unknown=0)
        """
        wanted = Wanted.of(by=by, since=since)
        if not wanted.by and (ids is None or wanted.since):
            raise InputError("say whose labels to take back with `by`, or give only ids")
        self._require()
        if ids is None:
            self._submitter.await_queued()
            ids = selecting.labelled_by(self._connection, self._require(), wanted)
        rows = columns.undoing_rows(
            columns.column(ids, "ids"), Notes(wanted.by, time=wanted.since, last=last)
        )
        return self._edit(rows, UndoReport, confirm)

    @explained
    def forget(
        self,
        ids: Iterable[Any] | None = None,
        tag: Mapping[str, Any] | None = None,
        label: Any = None,
        *,
        confirm: Confirm = bool,
    ) -> ForgetReport:
        """Remove texts as if they had never been learned, with every copy: by id, or by tags and label.

        >>> from nbstream import text_id
        >>> nb.forget([text_id("I hate this phone"), "never seen"])
        ForgetReport(forgotten=1, unknown=1)
        """
        wanted, observer = Wanted.of(label, tag), Observer()
        if (ids is None) == (wanted == Wanted()):
            raise InputError("give ids, or a tag or a label, but not both")
        if ids is None:
            self._submitter.await_queued()
            ids = selecting.every_copy(self._connection, self._require(), wanted)
        rows = list(columns.forgetting_rows(columns.column(ids, "ids"), observer))
        observer.raise_failures()
        report = self._edit(rows, ForgetReport, confirm)
        if len(wanted.tags) == 1 and not wanted.label:  # The tag's value may be a person's name.
            trends.forget(self._connection, self.model, wanted.tags)
        return report

    @explained
    def rename(self, old: Any, new: Any, *, confirm: Confirm = bool) -> int:
        """Rename a label, or merge it into one that exists. This is a `rebuild`. Give its number of texts.

        >>> nb.rename("good", "praise"), nb.stats().labels
        (1, {'bad': 1, 'praise': 1})
        """
        old, new = clean_label(str(old)), clean_label(str(new))
        if not (old and new):
            raise InputError("a label cannot be empty")
        self._submitter.await_queued()
        self._require_labels([old])
        totals = models.labels(self._connection, self._require().generation)
        if label_key(old) != label_key(new) and label_key(new) in totals:
            new = totals[label_key(new)].name
        confirm(texts := totals[label_key(old)].rows if label_key(old) in totals else 0)
        rebuilding.rebuild(self._submitter, {}, Observer(), renames={label_key(old): new})
        return texts

    def _set_targets(self, targets: dict[str, float]) -> None:
        self._submitter.ask("learn", wire.Batch.of([], targets=targets))

    def _require_labels(self, labels: Iterable[str]) -> None:
        """A model that has learned nothing yet may get any."""
        known = self.label_guard().names
        for label in labels:
            if known and label_key(label) not in known:
                raise InputError(
                    f"model {self.model!r} has no label {label!r}; it has {', '.join([*known.values()][:30])}"
                )

    def _edit(self, rows: list[Row], kind: type[Outcomes], confirm: Confirm) -> Outcomes:
        confirm(len(rows))
        observer = Observer()
        sending.learn(self._submitter, rows, self._submitter.sizes(rows), observer)
        report = kind.model_validate(observer.outcomes)
        observer.raise_failures(report)
        return report
