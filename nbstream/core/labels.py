"""Labels: how they are spelled and compared, and which a model can take."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from nbstream.core.errors import InputError
from nbstream.core.scalars import as_string
from nbstream.core.unicode import fold

MAX_LABEL_LENGTH = 200
MAX_LABELS = 1000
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


def clean_label(value: Any) -> str | None:
    """A label as it is shown, or None for no label.

    >>> [clean_label(value) for value in (" Spam ", 0, 1.0, "1.0", ["ham"], "", float("nan"))]
    ['Spam', '0', '1', '1', 'ham', None, None]
    """
    if type(value) is str:
        return _tidy_label(value)
    if isinstance(value, list | tuple | set):
        if len(value) > 1:
            raise InputError(f"the row has {len(value)} labels, and a text can have only one")
        value = next(iter(value), None)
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

    def __init__(self, allowed: Iterable[str] | None, known: Iterable[str] = ()) -> None:
        self._closed = allowed is not None
        self.names = {label_key(name): name for name in allowed or known}

    def admit(self, label: str) -> str:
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
