"""The bounds that the Lua scripts enforce. Each name here is a constant there."""

LEASE_SECONDS = 4  # a worker that is silent this long has lost its batch
CRASHES_BEFORE_CARE = 3  # then the batch is done a row at a time, to find the row at fault
REPLY_SECONDS = 3600  # how long an answer waits for a caller who has gone
RECEIPT_SECONDS = 300  # how long a submission sent again is known as such
DEMAND_SECONDS = 5  # how long commits stay short after a caller has waited for a prediction

QUEUED_BYTES = 64 * 2**20  # per lane
MEMORY_SHARE = 0.85  # of `maxmemory`, counting what queued texts will grow to
LEARNED_GROWTH = 20  # bytes in Redis per byte of learned text, at most

UNREAD_RESULTS = 1_000_000
READ_RESULTS_SECONDS = 24 * 3600  # results that every group has read are kept for a new group

AUDITS_KEPT = 5000
REMEMBERED_SHARE = 0.1  # of `maxmemory`
REVIEW_UNSURE = 150
REVIEW_AUDIT = 50
