"""Bounds and versions. Each name here is a constant in the Lua scripts too."""

FORMAT_VERSION = 2

LEASE_SECONDS = 4  # A worker that is silent this long has lost its batch.
CRASHES_BEFORE_ROW_BY_ROW = 3  # The batch then goes a row at a time, to find the row at fault.
REPLY_SECONDS = 3600  # An answer waits this long for a caller who has gone.
RECEIPT_SECONDS = 300  # A submission that is sent again is known as such for this long.
DEMAND_SECONDS = 5  # Commits stay short for this long after a caller has waited for a prediction.
PAUSE_SECONDS = 10  # A pause ends this long after its holder last renewed it.
STAGING_SECONDS = 30  # An import that sends nothing for this long has been abandoned.
JOB_RESULT_SECONDS = 60
JOB_FAILURE_SECONDS = 24 * 3600

QUEUED_BYTES = 64 * 2**20  # This is for each queue.
# These are shares of `maxmemory`, counting what queued batches will grow to.
MEMORY_SHARE = 0.85
AWAITED_MEMORY_SHARE = 0.95
REMEMBERED_SHARE = 0.08

UNREAD_RESULTS = 1_000_000
UNREAD_BYTES = 512 * 2**20
READ_RESULTS_SECONDS = 24 * 3600  # Results that every group has read are kept for a new group.

INDEX_BUCKETS = 256  # The index of remembered texts is stored in so many parts.
ALIASES_KEPT = 200_000
AUDITS_KEPT = 5000
REVIEW_UNSURE = 150
REVIEW_AUDIT = 50
TREND_GROUP_SECONDS = 7 * 86_400  # A tag's value that is not seen for this long gives up its place.
CLAIM_SECONDS = 300  # A moderator holds the texts that they were offered for this long.

#: This stands for any number of bytes.
NO_LIMIT = 1 << 40
