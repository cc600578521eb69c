-- A worker's heartbeat, and the chores that come with it: take batches back from dead workers,
-- replace lost jobs, and drop what has expired.
-- Arguments: worker.
-- uses: queueing, results, remembering

call('ZADD', key.workers(), now() + LEASE_SECONDS, ARGV[1])

for _, silent in ipairs(call('ZRANGEBYSCORE', key.workers(), 0, now())) do bury(silent, true) end

for _, lane in ipairs({'classify', 'learn'}) do
  for _ = 1, math.min(100, call('ZCARD', key.waiting(lane)) - call('LLEN', key.rq_queue(lane))) do
    enqueue_job(lane)
  end
end

local used, limit = memory()
for _, model in ipairs(call('HKEYS', key.models())) do
  expire_remembered(model, math.huge)
  if (limit > 0 and used > limit / 2)
    or hash_number(key.activity(model), 'results_read_at') < now() - READ_RESULTS_SECONDS then
    trim_results(model, 0)
  end
end
