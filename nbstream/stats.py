"""Gather a model's statistics."""

from nbstream.model import rolling
from nbstream.schema import Feedback, Memory, Stats
from nbstream.store import models, outcomes, scripts
from nbstream.store.connection import Redis
from nbstream.store.models import Model


def read_stats(connection: Redis, model: Model) -> Stats:
    flat, activity, labels, holdout, audits = scripts.run(
        connection, "snapshot", model.name, model.generation
    )
    count = {name: int(value) for name, value in scripts.as_dict(flat).items()}
    done = {name: int(value) for name, value in scripts.as_dict(activity).items()}
    totals = models.decode_labels(scripts.as_dict(labels))
    names = {label: own.name for label, own in totals.items()}
    scored = outcomes.that_count(
        outcomes.decode(holdout), outcomes.decode(audits), count["outcomes_dropped"]
    )
    scores, drift, points = rolling.summarise(scored, model.settings.holdout_window, names)
    return Stats(
        model=model.name,
        algorithm=model.settings.algorithm,
        texts=sum(own.texts for own in totals.values()),
        labels={own.name: own.texts for own in totals.values() if own.texts},
        held_out=sum(own.rows - own.texts for own in totals.values()),
        holdout=scores,
        drift=drift,
        history=points,
        feedback=Feedback(
            n=count["feedback"],
            agreed=count["agreed"],
            agreement=count["agreed"] / count["feedback"] if count["feedback"] else None,
        ),
        rows_learned=done.get("learned", 0),
        rows_classified=done.get("classified", 0),
        queued=done.get("queued", 0) + count["inbox"],
        failed=count["failed"],
        unread=count["unread"],
        remembered=count["remembered"],
        workers=count["workers"],
        memory=Memory(used=count["used"], limit=count["limit"] or None),
    )
