"""The names of all keys. The Lua scripts get them from here too.

A model's name points to a *generation*, which holds what was learned. `import` builds a new
generation and switches to it; queues, results and failures belong to the name and stay.
"""

import re
from typing import Literal

from nbstream.errors import InputError

Lane = Literal["learn", "classify"]
LANES: tuple[Lane, ...] = ("classify", "learn")
STAGING_MARK = "~"  # in the hidden name that an import is built under

_MODEL_NAME = re.compile(r"\w[\w.-]{0,63}")


class Key:
    """A key name with blanks to fill."""

    def __init__(self, template: str) -> None:
        self.template = template

    def __call__(self, *parts: str) -> str:
        return self.template.format(*parts)


class ModelKey(Key):
    def __init__(self, name: str) -> None:
        super().__init__("nbstream:model:{}:" + name)


class GenerationKey(Key):
    def __init__(self, name: str) -> None:
        super().__init__("nbstream:model:{}:" + name)  # a generation is "<model>:<token>"


models = Key("nbstream:models")  # hash: name -> generation
totals = Key("nbstream:totals")  # hash: last row number, last job, steps done, bytes queued by lane
workers = Key("nbstream:workers")  # sorted set: worker -> when it counts as dead
leases = Key("nbstream:leases")  # hash: "<worker> <lane>" -> batch
waiting = Key("nbstream:waiting:{}")  # sorted set, per lane: batches ready for a worker
compiling = Key("nbstream:compiling")  # string, while a worker compiles its kernels
in_demand = Key("nbstream:in-demand")  # string: a caller has lately waited for a prediction
erased = Key("nbstream:erased")  # string: something was erased since the last rewrite of the AOF

batch = Key("nbstream:batch:{}")  # hash, while the batch is open
batch_rows = Key("nbstream:batch:{}:rows")  # string
batch_followers = Key("nbstream:batch:{}:followers")  # list: batches held until this one closes
batch_reply = Key("nbstream:batch:{}:reply")  # stream, for a caller who waits
batch_matrix = Key("nbstream:batch:{}:matrix:{}")  # string: a large reply's probabilities
batch_receipt = Key("nbstream:batch:{}:receipt")  # string: makes submitting idempotent

rq_queues = Key("rq:queues")
rq_queue_name = Key("nbstream-{}")
rq_queue = Key("rq:queue:" + rq_queue_name.template)
rq_workers = Key("rq:workers:" + rq_queue_name.template)
rq_job = Key("rq:job:{}")
rq_function = Key("nbstream.{}")

inbox = Key("nbstream:inbox:{}")  # list, written by other programs
open_batches = Key("nbstream:model:{}:open:{}")  # sorted set, per lane: batch -> first row number
activity = ModelKey("activity")  # hash of counters
pause = ModelKey("pause")  # string, while `check` or `export` holds commits back
failed = ModelKey("failed")  # hash
results = ModelKey("results")  # stream; an entry's id counts the predictions up to its last
result_groups = ModelKey("result-groups")  # hash: group -> predictions read
remembered = ModelKey("remembered")  # hash: id -> a classified text
superseded = ModelKey("superseded")  # hash: id -> an older text, which a queued label may mean
remembered_order = ModelKey("remembered-order")  # list of chunks of ids, oldest first
review = ModelKey("review")  # hash: id -> a classified text
review_unsure = ModelKey("review-unsure")  # sorted set: id -> priority
review_audit = ModelKey("review-audit")  # sorted set: id -> row number
traffic = ModelKey("traffic")  # sorted set: what was said of remembered texts -> row number
annotations = ModelKey("annotations")  # hash: Label Studio's annotations and tasks

counts = Key("nbstream:model:{}:counts:{}")  # hash, per generation and label: feature -> count
state = GenerationKey("state")  # hash: the record, the log's position, the blend, counters
labels = GenerationKey("labels")  # hash: label -> JSON of its spelling and totals
ledger = GenerationKey("ledger")  # hash: id -> row number, label and text
recent = GenerationKey("recent")  # sorted set, with `keep_last`: id -> row number
copies = GenerationKey("copies")  # hash: fingerprint -> how many texts have it
log = GenerationKey("log")  # stream of new counts; an entry's id counts the bytes up to its end
log_readers = GenerationKey("log-readers")  # hash: worker -> its position in the log
latest = GenerationKey("latest")  # sorted set: the latest ids that were not chosen -> row number
late_labels = GenerationKey("late-labels")  # list: the latest labels for remembered texts
outcomes = GenerationKey("outcomes")  # sorted set: a holdout text's outcome -> row number
audits = GenerationKey("audits")  # sorted set: an offered audit text's outcome -> row number


def checked_model_name(name: str) -> str:
    if not _MODEL_NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a model: use up to 64 letters, digits, '_', '.' or '-'"
        )
    return name


def as_lua() -> str:
    """Lua source for a table `key` of these names, and the lists of keys that `drop` deletes."""
    every = {name: key for name, key in globals().items() if isinstance(key, Key)}
    lines = ["local key = {}"]
    for name, key in every.items():
        blanks = "ab"[: key.template.count("{}")]
        joined = key(*(f"'..{blank}..'" for blank in blanks))
        lines.append(f"function key.{name}({','.join(blanks)}) return '{joined}' end")
    for group, kind in (("MODEL_KEYS", ModelKey), ("GENERATION_KEYS", GenerationKey)):
        members = (f"key.{name}" for name, key in every.items() if isinstance(key, kind))
        lines.append(f"local {group} = {{{','.join(members)}}}")
    return "\n".join(lines)
