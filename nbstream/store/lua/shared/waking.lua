-- Tell a worker that a batch is waiting.
-- An RQ job does waiting batches until it has found none for a moment, and meanwhile listens for more.
-- So a job can be lost or run twice without harm, and one queued job is enough: whoever takes a batch
-- wakes the next worker.

local QUEUES = {'classify', 'learn'}

-- The time as RQ writes it. The date is worked out in eras of 400 years that begin on a first of March.
local function timestamp()
  local time, floor = call('TIME'), math.floor
  local days, seconds = floor(time[1] / 86400) + 719468, time[1] % 86400
  local era, of_era = floor(days / 146097), days % 146097
  local year = floor((of_era - floor(of_era / 1460) + floor(of_era / 36524) - floor(of_era / 146096)) / 365)
  local of_year = of_era - (365 * year + floor(year / 4) - floor(year / 100))
  local month = floor((5 * of_year + 2) / 153)
  return string.format('%d-%02d-%02dT%02d:%02d:%02d.%06dZ',
    400 * era + year + floor(month / 10), (month + 2) % 12 + 1, of_year - floor((153 * month + 2) / 5) + 1,
    floor(seconds / 3600), floor(seconds / 60) % 60, seconds % 60, tonumber(time[2]))
end

-- What `Queue.enqueue` writes. It is done here so that a batch and its job appear in one atomic step.
local function enqueue_job(queue)
  if call('LLEN', key.rq_queue(queue)) > 0 then return end
  local id = 'nbstream-' .. integer(call('HINCRBY', key.totals(), 'jobs', 1))
  local name, time = key.rq_function(queue), timestamp()
  call('HSET', key.rq_job(id), 'data', '["' .. name .. '",null,[],{}]', 'description', name .. '()',
    'origin', key.rq_queue_name(queue), 'status', 'queued', 'created_at', time, 'enqueued_at', time,
    'timeout', -1, 'result_ttl', JOB_RESULT_SECONDS, 'failure_ttl', JOB_FAILURE_SECONDS)
  call('EXPIRE', key.rq_job(id), JOB_FAILURE_SECONDS)
  call('SADD', key.rq_queues(), key.rq_queue(queue))
  call('RPUSH', key.rq_queue(queue), id)
end

local function stop_listening(worker)
  for _, queue in ipairs(QUEUES) do call('SREM', key.listeners(queue), worker) end
end

local function wake(queue)
  local worker = call('SRANDMEMBER', key.listeners(queue))
  if not worker then return enqueue_job(queue) end
  stop_listening(worker)
  call('RPUSH', key.bell(worker), 1)
  call('EXPIRE', key.bell(worker), LEASE_SECONDS)
end

local function wake_for_waiting()
  for _, queue in ipairs(QUEUES) do
    if call('EXISTS', key.ready(queue)) == 1 then wake(queue) end
  end
end
