"""Ask the workers to rebuild a model, from its own texts or an import's, and wait for them."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from nbstream.client.submitter import Submitter
from nbstream.core.errors import InputError, MissingModelError, ModelError, OverloadedError
from nbstream.core.labels import labels_in, respelled
from nbstream.core.observer import Observer
from nbstream.core.settings import Settings
from nbstream.store import ledger, limits, models, rebuilds, room
from nbstream.store.errors import RedisError
from nbstream.store.ledger import Entry
from nbstream.store.models import Model

_POLL_SECONDS = 0.02
_POLLS_PER_CHECK = 20


class Import(NamedTuple):
    """`entries` gives ids and entries, numbered from 0, with their labels as they are spelled."""

    texts: int
    labels: Iterable[str]
    entries: Iterable[tuple[str, Entry]]
    may_replace: bool


def settled(submitter: Submitter, observer: Observer | None = None) -> Model:
    """The model, once the workers have finished any rebuild that they are doing."""
    connection = submitter.connection
    watch = submitter.watch()
    polls = 0
    done = 0
    while (rebuild := rebuilds.current(connection, submitter.model)) and rebuild.batch:
        time.sleep(_POLL_SECONDS)
        if not (polls := (polls + 1) % _POLLS_PER_CHECK):
            watch.check()
            copied = max(done, ledger.size(connection, rebuild.generation))
            (observer or Observer()).on_done(copied - done)
            done = copied
    if (model := models.find(connection, submitter.model)) is None:
        raise MissingModelError(submitter.model)
    return model


def _check_labels(settings: Settings, labels: Iterable[str]) -> None:
    guard = settings.label_guard()
    for label in labels:
        try:
            guard.admit(label)
        except InputError as error:
            raise InputError(
                f"some texts have the label {', '.join(labels_in(label))!r}, but {error}; nothing changed"
            ) from None


def _stage(
    submitter: Submitter, begun: rebuilds.Begun, entries: Iterable[tuple[str, Entry]]
) -> None:
    connection = submitter.connection
    part = dict[str, Entry]()
    characters = 0
    most = room.sizes(connection, submitter.model).characters
    for identifier, entry in entries:
        entry.number += begun.first_row
        part[identifier] = entry
        characters += len(entry.text) + room.ROW_BYTES
        if characters >= most:
            memory = connection.memory(0)
            if 0 < limits.MEMORY_SHARE * memory.limit < memory.used:
                raise OverloadedError(
                    "the import does not fit; raise Redis's maxmemory. Nothing changed"
                )
            if not rebuilds.stage(connection, submitter.model, begun.generation, part):
                return
            part, characters = {}, 0
    for last in [part, {}] if part else [{}]:
        rebuilds.stage(connection, submitter.model, begun.generation, last)


def rebuild(
    submitter: Submitter,
    changes: dict[str, object],
    observer: Observer,
    source: Import | None = None,
    renames: Mapping[str, str] | None = None,
) -> Model:
    """Give the model as it is afterwards. The settings that `changes` does not name stay.

    `renames` gives new names to some labels' keys.
    """
    connection, name = submitter.connection, submitter.model
    while True:
        model = settled(submitter)
        settings = Settings.of(**dict(model.settings) | changes)
        own = models.label_names(connection, model.generation)
        renamed = dict(renames or {})
        if not source:
            renamed = {
                key: respelled(name, renamed) for key, name in model.former_names(own).items()
            } | renamed
        if settings.labels and renames:
            settings = Settings.of(
                **dict(settings)
                | {
                    "labels": list(
                        dict.fromkeys(respelled(label, renames) for label in settings.labels)
                    )
                }
            )
        _check_labels(
            settings,
            source.labels if source else [respelled(label, renamed) for label in own.values()],
        )
        importing = (source.texts, source.may_replace) if source else ()
        if (
            begun := rebuilds.begin(connection, model, settings, renamed, *importing)
        ).verdict == "begun":
            break
        if begun.verdict == "occupied":
            raise ModelError(
                f"model {name!r} holds texts, which an import would replace; "
                "add --replace, or choose another --model"
            )
    try:
        observer.on_total(source.texts if source else ledger.size(connection, model.generation))
        if source:
            _stage(submitter, begun, source.entries)
        model = settled(submitter, observer)
    except BaseException:
        with suppress(RedisError):
            rebuilds.abandon(connection, name, begun.generation, "its caller gave it up")
        raise
    if (reason := rebuilds.failure(connection, name, begun.generation)) is not None:
        raise ModelError(f"model {name!r} is unchanged, because its rebuild was given up: {reason}")
    return model
