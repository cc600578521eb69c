"""Gather a model's statistics."""

from nbstream.core.labels import label_key, respelled
from nbstream.core.reports import Feedback, Memory, Stats
from nbstream.model import rolling
from nbstream.store import models, snapshot, trends
from nbstream.store.connection import Connection
from nbstream.store.models import Model


def read_stats(connection: Connection, model: Model) -> Stats:
    count, slowest_group, totals, outcomes = snapshot.read(connection, model)
    memory = connection.memory(0)
    names, once = models.names_of(totals), models.each_text_once(totals)
    if renamed := model.former_names(totals):
        keys = {old: label_key(new) for old, new in renamed.items()}
        actual, predicted = (
            [respelled(label, keys) for label in own]
            for own in (outcomes.actual, outcomes.predicted)
        )
        outcomes = outcomes._replace(actual=actual, predicted=predicted)
    scores, drift, history = rolling.summarise(outcomes, model.settings.holdout_window, names)
    agreement = count.agreed / count.feedback if count.feedback else None
    return Stats(
        model=model.name,
        algorithm=model.settings.algorithm,
        texts=sum(own.texts for own in once),
        labels={name: totals[label].texts for label, name in names.items() if totals[label].texts},
        held_out=sum(own.rows - own.texts for own in once),
        holdout=scores,
        drift=drift,
        history=history,
        feedback=Feedback(n=count.feedback, agreed=count.agreed, agreement=agreement),
        rows_learned=count.learned,
        rows_classified=count.classified,
        queued=count.queued,
        failed=count.failed,
        unread=count.unread,
        slowest_group=slowest_group if count.unread and slowest_group else None,
        remembered=count.remembered,
        workers=count.workers,
        memory=Memory(used=memory.used, limit=memory.limit or None),
        rebuilding=bool(count.rebuilding),
        multi_label=model.settings.multi_label,
        version=models.version(connection, model.generation),
        predicted=trends.predicted(connection, model.name),
    )
