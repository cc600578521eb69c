-- A worker's heartbeat, and the chores that come with it: take batches back from dead workers,
-- replace lost jobs, trim change logs, and drop what has expired. Idle models cost it nothing.
-- Arguments: worker or '' for none, 1 if Redis is short of memory.
-- Result: {1 if more has expired than one sweep drops, the generations whose log has entries}.
-- uses: queueing, results, remembering, reviewing, logs, generations

local time, is_short_of_memory = now(), ARGV[2] == '1'
if ARGV[1] ~= '' then call('ZADD', key.workers(), time + LEASE_SECONDS, ARGV[1]) end
bury_the_silent()
wake_for_waiting()

for _, generation in ipairs(call('SRANDMEMBER', key.unread_logs(), 200)) do trim_log(generation) end

local function expire_results(model)
  local read_at = hash_number(key.activity(model), 'results_read_at')
  if read_at + READ_RESULTS_SECONDS > time then return read_at + READ_RESULTS_SECONDS end
  trim_results(model, 0)
  return math.huge
end

local function expire_import(model)
  local deadline = tonumber(call('HGET', key.rebuild(model), 'deadline')) or math.huge
  if deadline > time then return deadline end
  abandon_rebuild(model, 'it sent nothing for too long')
  return math.huge
end

local due = call('ZRANGEBYSCORE', key.expiries(), 0, time, 'LIMIT', 0, 20)
for _, model in ipairs(due) do
  local next_time = math.min(
    expire_remembered(model, math.huge, 0), expire_review(model), expire_results(model), expire_import(model))
  call('ZREM', key.expiries(), model)
  if next_time < math.huge then expire_by(model, next_time) end
end
if is_short_of_memory then
  for _, model in ipairs(call('ZRANDMEMBER', key.expiries(), 5)) do trim_results(model, 0) end
end
return {#due > 0 and 1 or 0, call('SMEMBERS', key.unread_logs())}
