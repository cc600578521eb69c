"""The names of all keys. The Lua scripts get them from here too.

A model's name points to a *generation*, which holds what was learned. A rebuild makes a new
generation and switches to it; queues, remembered texts, results and failures belong to the name.
"""

import os
import re

from nbstream.core.rows import QueueName

QUEUES: tuple[QueueName, ...] = ("classify", "learn")

#: RQ reads the same variable. Importing RQ to ask would slow every producer's start.
RQ_PREFIX = os.environ.get("RQ_KEY_PREFIX", "rq")


class Key:
    """A key name with a blank at each `%s`."""

    def __init__(self, template: str) -> None:
        self.template = template

    def __call__(self, *parts: str) -> str:
        return self.template % parts


class ModelKey(Key):
    def __init__(self, name: str) -> None:
        super().__init__("nbstream:model:%s:" + name)


class GenerationKey(Key):
    """A generation is named "<model>:<token>"."""

    def __init__(self, name: str) -> None:
        super().__init__("nbstream:model:%s:" + name)


models = Key("nbstream:models")  # hash: name -> generation
totals = Key("nbstream:totals")  # hash of counters: rows, jobs, steps, bytes queued and reserved
workers = Key("nbstream:workers")  # sorted set: worker -> when it counts as dead
leases = Key("nbstream:leases")  # hash: "<worker> <queue>" -> batch
ready = Key("nbstream:ready:%s")  # sorted set, per queue: model with a waiting batch -> its turn
listeners = Key("nbstream:listeners:%s")  # set, per queue: workers whose job waits for a batch
bell = Key("nbstream:bell:%s")  # list, per worker: tells a listener that a batch has come
expiries = Key("nbstream:expiries")  # sorted set: model -> when something of it next expires
unread_logs = Key("nbstream:unread-logs")  # set: generations whose change log has entries
compiling = Key("nbstream:compiling")  # string, while a worker compiles its kernels
trouble = Key("nbstream:trouble")  # string: why a worker lately died
in_demand = Key("nbstream:in-demand")  # string: a caller has lately waited for a prediction
erased = Key("nbstream:erased")  # string: from when the append-only file holds what should be gone

batch = Key("nbstream:batch:%s")  # hash, while the batch is open
batch_rows = Key("nbstream:batch:%s:rows")  # string
batch_followers = Key("nbstream:batch:%s:followers")  # list: batches held until this one closes
batch_reply = Key("nbstream:batch:%s:reply")  # stream, for a caller who waits
batch_matrix = Key("nbstream:batch:%s:matrix:%s")  # string: a large reply's probabilities
batch_receipt = Key("nbstream:batch:%s:receipt")  # string: makes submitting idempotent

rq_queue_name = Key("nbstream-%s")
rq_function = Key("nbstream.worker.jobs.%s")
rq_queues = Key(RQ_PREFIX + ":queues")
rq_queue = Key(RQ_PREFIX + ":queue:" + rq_queue_name.template)
rq_job = Key(RQ_PREFIX + ":job:%s")
rq_suspended = Key(RQ_PREFIX + ":suspended")

inbox = Key("nbstream:inbox:%s")  # list, written by other programs
open_batches = Key("nbstream:model:%s:open:%s")  # sorted set, per queue: batch -> first row number
waiting = Key("nbstream:model:%s:waiting:%s")  # the same, for those that a worker may take
activity = ModelKey("activity")  # hash of counters
pause = ModelKey("pause")  # string, while `check` or `export` holds commits back
refusal = ModelKey("refusal")  # string: why a worker lately left the model to others
failed = ModelKey("failed")  # hash
results = ModelKey("results")  # stream; an entry's id counts the predictions up to its last
result_groups = ModelKey("result-groups")  # hash: group -> predictions read
remembered_blocks = ModelKey("remembered-blocks")  # list, oldest first
remembered_block = Key("nbstream:model:%s:remembered-block:%s")  # string, per first row number
remembered_index = Key("nbstream:model:%s:remembered-index:%s")  # string, per side and bucket
traffic = ModelKey("traffic")  # sorted set: what was said of remembered texts -> row number
review = ModelKey("review")  # hash: id -> a classified text
review_unsure = ModelKey("review-unsure")  # sorted set: id -> priority
review_audit = ModelKey("review-audit")  # sorted set: id -> row number
review_expiry = ModelKey("review-expiry")  # sorted set: id -> when it leaves the review list
review_claims = ModelKey("review-claims")  # hash: moderator -> the ids they hold, and until when
predicted = ModelKey("predicted")  # hash: label -> how often it was predicted
minutes = ModelKey("minutes")  # hash: group and minute -> JSON of what was predicted
minutes_order = ModelKey("minutes-order")  # sorted set: those fields -> when last written
hours = ModelKey("hours")  # hash: the same by the hour
hours_order = ModelKey("hours-order")
# The cells for all texts are kept apart from the tags'.
all_minutes_order = ModelKey("all-minutes-order")
all_hours_order = ModelKey("all-hours-order")
trend_groups = ModelKey("trend-groups")  # sorted set: "<tag>=<value>" -> when last seen
bookmarks = ModelKey("bookmarks")  # hash: feed -> the last of its events that was queued
aliases = ModelKey("aliases")  # hash: another name -> id
older_aliases = ModelKey("older-aliases")  # hash: the same, from before the other was last full
annotations = ModelKey("annotations")  # hash: Label Studio's annotations and tasks
annotations_lock = ModelKey("annotations-lock")  # string, while a process handles an event
rebuild = ModelKey("rebuild")  # hash, while the model is rebuilt
rebuild_behind = ModelKey("rebuild-behind")  # set: ids that changed since they were copied
rebuild_changed = ModelKey("rebuild-changed")  # set: all ids that changed during the rebuild
rebuild_staged = ModelKey("rebuild-staged")  # hash: the ledger that an import brings
rebuild_failure = ModelKey("rebuild-failure")  # hash: generation -> why it was given up

counts = Key("nbstream:model:%s:counts:%s")  # hash, per generation and label: word -> count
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


def as_lua(code: str) -> str:
    """Lua source for a table `key` of the names that `code` uses, and for the lists that `drop` deletes."""
    every = {name: key for name, key in globals().items() if isinstance(key, Key)}
    groups = "\n".join(
        f"local {group} = {{{', '.join(f'key.{n}' for n, key in every.items() if isinstance(key, kind))}}}"
        for group, kind in (("MODEL_KEYS", ModelKey), ("GENERATION_KEYS", GenerationKey))
        if group in code
    )
    lines = ["local key = {}"]
    for name in sorted(set(re.findall(r"\bkey\.(\w+)", code + groups))):
        blanks = "ab"[: every[name].template.count("%s")]
        joined = every[name](*(f"'..{blank}..'" for blank in blanks))
        lines.append(f"function key.{name}({','.join(blanks)}) return '{joined}' end")
    return "\n".join([*lines, groups])
