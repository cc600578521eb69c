-- The life of a batch: open, then waiting (or held behind another), leased, and closed.
-- An RQ job tells a worker to take the oldest waiting batch of a lane, so a job can be lost or run
-- twice without harm: the sweeper adds jobs until there is one per waiting batch.

local function enqueue_job(lane)
  local id = 'nbstream-' .. integer(call('HINCRBY', key.totals(), 'jobs', 1))
  local name = key.rq_function(lane)
  call('HSET', key.rq_job(id), 'data', '["' .. name .. '",null,[],{}]', 'description', name,
    'origin', key.rq_queue_name(lane), 'status', 'queued')
  call('EXPIRE', key.rq_job(id), 24 * 3600)
  call('SADD', key.rq_queues(), key.rq_queue(lane))
  call('RPUSH', key.rq_queue(lane), id)
end

local function make_waiting(id)
  local lane, number = unpack(call('HMGET', key.batch(id), 'lane', 'number'))
  if lane then
    call('HDEL', key.batch(id), 'worker', 'working_on')
    call('ZADD', key.waiting(lane), number, id)
    enqueue_job(lane)
  end
end

-- `header` is a wire.Header. A pushed text is classified after the labels pushed before it.
local function open_batch(model, header, rows)
  local id, lane = header.id, header.lane
  local span = math.max(header.size, 1)
  local number = call('HINCRBY', key.totals(), 'rows', span) - span + 1
  if rows == '' then call('PERSIST', key.batch_rows(id)) else call('SET', key.batch_rows(id), rows) end
  local bytes = math.max(1, call('STRLEN', key.batch_rows(id)))
  call('HSET', key.batch(id), 'model', model, 'lane', lane, 'number', number, 'size', header.size,
    'bytes', bytes, 'awaited', header.awaited and 1 or 0, 'has_ids', header.has_ids and 1 or 0,
    'step', 0)
  call('HINCRBY', key.totals(), lane, bytes)
  call('HINCRBY', key.activity(model), 'queued', header.size)
  call('ZADD', key.open_batches(model, lane), number, id)
  if lane == 'classify' and header.awaited then call('SET', key.in_demand(), 1, 'EX', DEMAND_SECONDS) end
  local leader = lane == 'classify' and not header.awaited
    and call('ZRANGE', key.open_batches(model, 'learn'), -1, -1)[1]
  if leader then
    call('RPUSH', key.batch_followers(leader), id)
  else
    make_waiting(id)
  end
end

local function close_batch(id)
  local model, lane, size, bytes, worker =
    unpack(call('HMGET', key.batch(id), 'model', 'lane', 'size', 'bytes', 'worker'))
  call('HINCRBY', key.totals(), lane, 0 - bytes)
  call('HINCRBY', key.activity(model), 'queued', 0 - size)
  call('ZREM', key.open_batches(model, lane), id)
  call('ZREM', key.waiting(lane), id)
  if worker then call('HDEL', key.leases(), worker .. ' ' .. lane) end
  for _, follower in ipairs(call('LRANGE', key.batch_followers(id), 0, -1)) do
    make_waiting(follower)
  end
  call('DEL', key.batch(id), key.batch_rows(id), key.batch_followers(id))
end

-- Put a leased batch back. After the first, a death counts against it only between `begin_rows` and
-- the end of that step: a worker that dies waiting, or loading its replica, says nothing of the rows.
local function end_lease(lease, died)
  local id = call('HGET', key.leases(), lease)
  if not id then return end
  call('HDEL', key.leases(), lease)
  local batch = key.batch(id)
  local step, working_on, crashes, crashed_at =
    unpack(call('HMGET', batch, 'step', 'working_on', 'crashes', 'crashed_at'))
  if step and died and (not crashes or working_on == step)
    and call('HINCRBY', batch, 'crashes', 1) > CRASHES_BEFORE_CARE then
    call('HSET', batch, 'crashed_at', step,
      'row_crashes', crashed_at == step and hash_number(batch, 'row_crashes') + 1 or 1)
  end
  make_waiting(id)
end

local function bury(worker, died)
  end_lease(worker .. ' classify', died)
  end_lease(worker .. ' learn', died)
  call('ZREM', key.workers(), worker)
end

-- `step` is a wire.Step or a wire.Basis. Each step of a batch can be recorded once, whoever computed it.
local function is_next(step)
  return tonumber(call('HGET', key.batch(step.batch), 'step')) == step.number
end

local function record_step(model, step, reply)
  local batch, replies = key.batch(step.batch), key.batch_reply(step.batch)
  call_each('HSET', key.failed(model), step.failed)
  if call('HGET', batch, 'awaited') == '1' then
    call('XADD', replies, integer(step.number + 1), step.last and 'last' or 'part', reply)
    call('EXPIRE', replies, REPLY_SECONDS)
  end
  call('HINCRBY', key.totals(), 'steps', 1)
  if step.last then
    close_batch(step.batch)
  else
    call('HSET', batch, 'step', step.number + 1, 'done', step.done)
  end
end
