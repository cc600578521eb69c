"""The labels that a text has had: keep an overwritten one, and take some back."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from nbstream.core.labels import label_key
from nbstream.store.ledger import Entry, Past

MOST_KEPT = 20


def whole(entry: Entry, label: str) -> list[Past]:
    """Every labelling with its text, oldest first. `label` is the entry's own, as it is spelled."""
    found = [Past(label, entry.notes, entry.at, entry.text, entry.chosen, entry.predicted)]
    for past in reversed(entry.history):
        found.append(past if past.text is not None else replace(past, text=found[-1].text))
    return found[::-1]


def stored(labellings: Sequence[Past], text: str) -> tuple[Past, ...]:
    """The history of an entry with this text, from labellings that are `whole`."""
    kept = list(labellings)
    # Whoever relabels a text again and again must not push out the others' labels.
    if len(kept) > MOST_KEPT:
        [(busiest, count)] = Counter(past.notes.by for past in kept).most_common(1)
        del kept[[place for place, past in enumerate(kept) if past.notes.by == busiest][count > 1]]
    later = [*(past.text for past in kept[1:]), text]
    return tuple(
        replace(past, text=None) if past.text == after else past
        for past, after in zip(kept, later, strict=False)
    )


def with_labels(entry: Entry, label: str, rename: Callable[[str], str]) -> Entry:
    """The entry under another `label`, with each label that it has had or was predicted to have renamed."""
    return replace(
        entry,
        label=label,
        predicted=label if entry.predicted == entry.label else label_key(rename(entry.predicted)),
        history=tuple(
            replace(past, label=rename(past.label), predicted=label_key(rename(past.predicted)))
            for past in entry.history
        ),
    )
