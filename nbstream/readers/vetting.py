"""Stop an input whose content contradicts the way it is being read, before anything is learned."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from nbstream.core.errors import Failure, InputError
from nbstream.core.labels import as_set, is_set, labels_in
from nbstream.core.rows import Row
from nbstream.readers.labelling import as_number
from nbstream.readers.options import Options

SAMPLE_ROWS = 1000
_JOINERS = re.compile(r"\s*[,;#|+/、，]\s*|\s+")
_MOST_RATINGS = 21  # Half points from 0 to 10 make this many.
_AS_IS = "or give --as-is if this is what you mean"


def _check_labels(labels: Collection[str]) -> None:
    labels = [label for label in labels if not is_set(label)]
    folded = {label.casefold() for label in labels}
    for label in labels:
        parts = _JOINERS.split(label.casefold())
        if len(set(parts)) > 1 and folded.issuperset(parts):
            raise InputError(
                f"{label!r} is several labels in one cell; name what is between them with "
                f"--label-separator, {_AS_IS}"
            )
    fractions = [label for label in labels if (as_number(label) or 0) % 1]
    if fractions and (
        len(labels) > _MOST_RATINGS or any((as_number(label) or 0) % 0.5 for label in fractions)
    ):
        raise InputError(
            f"the labels are scores, such as {fractions[0]}; "
            f"make two labels of them with --label-threshold 0.5, {_AS_IS}"
        )


def _check_texts(rows: list[Row]) -> None:
    """The text's column was guessed from its name."""
    texts = [row.text.strip() for row in rows if row.text and row.text.strip()]
    pairs = {(row.text, row.label) for row in rows if row.text and row.label}
    distinct = len({text for text, _ in pairs})
    labels = len({label for _, label in pairs})
    if len(texts) > 1 and all(as_number(text) is not None for text in texts):
        raise InputError(
            f"the texts are all numbers, such as {texts[0]}; name their column with --text-field, {_AS_IS}"
        )
    if (
        1 < distinct <= labels
        and len(texts) >= 2 * distinct
        and max(len(text.split()) for text in texts) < 4
    ):
        raise InputError(
            f"the texts are only {distinct} names, such as {texts[0]!r}, that go with the labels; "
            f"name the texts' column with --text-field, {_AS_IS}"
        )


class RowNumbers:
    """Notices ids that are only row numbers, which start again in every file and would replace texts."""

    def __init__(self, options: Options) -> None:
        self._options, self._texts = options, dict[str, str]()

    def check(self, rows: list[Row]) -> None:
        numbered = [
            (row.id, row.text)
            for row in rows
            if row.action == "learn"
            and row.text
            and row.id
            and len(row.id) < 5
            and row.id.isdecimal()
            and int(row.id) <= SAMPLE_ROWS
        ]
        if self._options.id_field or not {"0", "1"} & {identifier for identifier, _ in numbered}:
            return
        if self._options.model:
            self._texts = (
                self._options.model.texts_by_id([identifier for identifier, _ in numbered])
                | self._texts
            )
        same, others = 0, []
        for identifier, text in numbered:
            if identifier in self._texts:
                same += self._texts[identifier] == text
                others += [identifier] * (self._texts[identifier] != text)
            self._texts[identifier] = text
        if len(others) > max(1, same):
            raise InputError(
                f"its ids are row numbers that other texts have too, such as {others[0]}, "
                "and it would replace those; "
                "give --id-field none to keep them all, or --id-field id to replace them"
            )


def vetted(
    name: str, rows: Iterable[Row | Failure], options: Options, numbers: RowNumbers
) -> Iterator[Row | Failure]:
    """A file's first rows are looked at before any is given, and its labels again whenever there are more."""
    source, labels = iter(rows), set[str]()

    def checked(part: list[Row | Failure], *, is_first: bool = False) -> list[Row | Failure]:
        good = [row for row in part if type(row) is Row]
        try:
            if is_first:
                numbers.check(good)
                if not (options.text_field or options.as_is):
                    _check_texts(good)
            if more := {row.label for row in good if row.label} - labels:
                labels.update(more)
                if not options.as_is and not all(map(is_set, more)):
                    _check_labels(sorted(labels))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if any(map(is_set, labels)):
            for row in good:  # Where some texts have several labels, a lone one is a set too.
                row.label = row.label and as_set(labels_in(row.label))
        return part

    size = 1 if options.is_live else SAMPLE_ROWS
    first = checked(list(islice(source, size)), is_first=True)
    return chain(
        first, chain.from_iterable(map(checked, iter(lambda: list(islice(source, size)), [])))
    )
