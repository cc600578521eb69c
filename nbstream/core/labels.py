"""Labels: how they are spelled and compared, and which a model can take."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from nbstream.core.errors import InputError
from nbstream.core.scalars import as_string
from nbstream.core.unicode import fold

MAX_LABEL_LENGTH = 200
MAX_LABELS = 1000
#: Every set of labels begins with this, and a multi-label model counts all its texts under it.
EVERY = "\t"

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u00ad"))
_NO_LABEL = {"", "nan", "null", "#n/a"}


@lru_cache(maxsize=4 * MAX_LABELS)
def label_key(label: str) -> str:
    """The form in which labels are compared and stored.

    >>> label_key("Ｓｐａｍ") == label_key("SPAM")
    True
    """
    return fold(label)


def is_set(label: str) -> bool:
    return label.startswith(EVERY)


def as_set(labels: Iterable[str]) -> str:
    """Several labels as one string, which goes wherever a single label can. No label holds a tab."""
    return EVERY + "\t".join(name for _, name in sorted({label_key(n): n for n in labels}.items()))


def labels_in(label: str) -> list[str]:
    """The labels of a set, or the one label.

    >>> labels_in(as_set(["spam", "Insult"])), labels_in(as_set([])), labels_in("spam")
    (['Insult', 'spam'], [], ['spam'])
    """
    return list(filter(None, label.split("\t")))


def members(label: str) -> list[str]:
    """What a text with this label, or set of labels, is counted under."""
    return [EVERY, *labels_in(label)] if is_set(label) else [label]


def respelled(label: str, names: Mapping[str, str]) -> str:
    """A label or a set, with the `names` in the place of those labels whose keys it has."""
    given = [names.get(label_key(name), name) for name in labels_in(label)]
    return as_set(given) if is_set(label) else "".join(given)


class Labels(list[Any]):
    """All the labels that apply, however few. A plain list of one is just that label."""


def as_given(label: str | None) -> str | Labels | None:
    """What `clean_label` made this from, which is also how users see it."""
    return Labels(labels_in(label)) if label and is_set(label) else label


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset) or getattr(value, "ndim", 0) == 1


def _clean_set(values: Any) -> str:
    if len(values) > MAX_LABELS:
        raise InputError(
            f"the row has {len(values):,} labels, and a model holds at most {MAX_LABELS:,}"
        )
    if any(map(is_list, values)):
        raise InputError("a label must be a string or a number, not a list")
    return as_set(filter(None, map(clean_label, values)))


def clean_label(value: Any) -> str | None:
    """A label as it is shown, or None for no label. `Labels`, or a list of several, make a set.

    >>> [clean_label(value) for value in (" Spam ", 0, 1.0, "1.0", ["ham"], "", float("nan"))]
    ['Spam', '0', '1', '1', 'ham', None, None]
    """
    if type(value) is str:
        return _tidy_label(value)
    if is_list(value):
        is_several = len(value) > 1 or isinstance(value, Labels)
        return _clean_set(value) if is_several else clean_label(next(iter(value), None))
    return _tidy_label(as_string(value, "label") or "")


@lru_cache(maxsize=4 * MAX_LABELS)
def _tidy_label(raw: str) -> str | None:
    label = " ".join((as_string(raw, "label") or "").translate(_INVISIBLE).split())
    if len(label) > MAX_LABEL_LENGTH:
        raise InputError(
            f"the label has {len(label):,} characters and the limit is {MAX_LABEL_LENGTH}; "
            "is the label column the right one?"
        )
    if label.lower() in _NO_LABEL:
        return None
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else label


class TooManyLabelsError(InputError):
    """One label more than a model can hold."""


class LabelGuard:
    """Admits the labels that a model can take, and spells each as it was first seen."""

    def __init__(
        self, allowed: Iterable[str] | None, known: Iterable[str] = (), *, multi_label: bool = False
    ) -> None:
        self._closed, self.multi_label = allowed is not None, multi_label
        self.names = {label_key(name): name for name in allowed or known if name != EVERY}

    def admit(self, label: str) -> str:
        """Give a set for a multi-label model, and otherwise one label."""
        given = labels_in(label)
        if self.multi_label:
            return as_set(map(self._admit, given))
        if len(given) != 1:
            raise InputError(
                f"the row has {len(given)} labels, and this model takes one a text; "
                "`rebuild --multi-label` makes it take any number"
            )
        return self._admit(given[0])

    def _admit(self, label: str) -> str:
        key = label_key(label)
        if key not in self.names:
            if self._closed:
                raise InputError(
                    f"the model takes only the labels {', '.join(self.names.values())}"
                )
            if len(self.names) >= MAX_LABELS:
                raise TooManyLabelsError(
                    f"a model holds at most {MAX_LABELS:,} labels; "
                    "is the label column the right one?"
                )
            self.names[key] = label
        return self.names[key]


def label_fields(label: str) -> dict[str, Any]:
    """As a row holds it: under `labels` if it is a set, and otherwise under `label`."""
    return (
        {"label": None, "labels": labels_in(label)} if is_set(label) else {"label": label or None}
    )
