-- The life of a batch: open, then waiting (or held behind another), leased, and closed.
-- Each model has its own waiting batches, and the models that have some take turns.
-- uses: waking

local function join_line(model, queue)
  call('ZADD', key.ready(queue), 'NX', call('HINCRBY', key.totals(), 'turns', 1), model)
end

local function make_waiting(id)
  local model, queue, number = unpack(call('HMGET', key.batch(id), 'model', 'queue', 'number'))
  if queue then
    call('HDEL', key.batch(id), 'worker', 'working_on')
    call('ZADD', key.waiting(model, queue), number, id)
    join_line(model, queue)
    wake(queue)
  end
end

local function stop_waiting(model, queue, id)
  if call('ZREM', key.waiting(model, queue), id) == 0 then return end
  call('ZREM', key.ready(queue), model)
  if call('EXISTS', key.waiting(model, queue)) == 1 then join_line(model, queue) end
end

local function first_of(name)
  return call('ZRANGE', name, 0, 0)[1]
end

-- The batch that a worker should take, leaving out the models that are keys of `declined`.
-- A learn batch that can commit at once goes before one that could only be planned, and the second
-- result says whether it is such a one.
local function next_batch(queue, declined)
  local to_plan, place = nil, 0
  while true do
    local model = call('ZRANGE', key.ready(queue), place, place)[1]
    if not model then return to_plan, false end
    if not declined[model] and (queue == 'classify' or call('EXISTS', key.pause(model)) == 0) then
      local id = first_of(key.waiting(model, queue))
      if queue == 'classify' or id == first_of(key.open_batches(model, queue)) then return id, true end
      to_plan = to_plan or id
    end
    place = place + 1
  end
end

-- `header` is a wire.Header. A pushed text is classified after the labels pushed before it.
-- `rows` is nil for a batch whose rows are under their key already, or that has none.
local function open_batch(model, header, rows)
  local id, queue = header.id, header.queue
  local span = math.max(header.size, 1)
  local number = call('HINCRBY', key.totals(), 'rows', span) - span + 1
  if rows then call('SET', key.batch_rows(id), rows) else call('PERSIST', key.batch_rows(id)) end
  local bytes = math.max(1, call('STRLEN', key.batch_rows(id)))
  call('HSET', key.batch(id), 'format', FORMAT_VERSION, 'model', model, 'queue', queue,
    'number', number, 'size', header.size, 'bytes', bytes, 'growth', header.growth, 'step', 0,
    'awaited', header.awaited and 1 or 0, 'has_ids', header.has_ids and 1 or 0)
  call('HINCRBY', key.totals(), queue, bytes)
  call('HINCRBY', key.totals(), 'reserved', header.growth)
  call('HINCRBY', key.activity(model), 'queued', header.size)
  call('ZADD', key.open_batches(model, queue), number, id)
  if queue == 'classify' and header.awaited then call('SET', key.in_demand(), 1, 'EX', DEMAND_SECONDS) end
  local leader = queue == 'classify' and not header.awaited
    and call('ZRANGE', key.open_batches(model, 'learn'), -1, -1)[1]
  if leader then
    call('RPUSH', key.batch_followers(leader), id)
  else
    make_waiting(id)
  end
end

-- A rebuild goes on in learn batches without rows, so it shares the model's turn with other learning.
local function continue_rebuild(model)
  local id = 'rebuild-' .. integer(call('HINCRBY', key.totals(), 'turns', 1))
  call('HSET', key.rebuild(model), 'batch', id)
  open_batch(model, {id = id, queue = 'learn', size = 0, growth = 0})
end

local function close_batch(id)
  local model, queue, size, bytes, growth, worker =
    unpack(call('HMGET', key.batch(id), 'model', 'queue', 'size', 'bytes', 'growth', 'worker'))
  call('HINCRBY', key.totals(), queue, 0 - bytes)
  call('HINCRBY', key.totals(), 'reserved', 0 - growth)
  call('HINCRBY', key.activity(model), 'queued', 0 - size)
  call('ZREM', key.open_batches(model, queue), id)
  stop_waiting(model, queue, id)
  if worker then call('HDEL', key.leases(), worker .. ' ' .. queue) end
  for _, follower in ipairs(call('LRANGE', key.batch_followers(id), 0, -1)) do
    make_waiting(follower)
  end
  call('DEL', key.batch(id), key.batch_rows(id), key.batch_followers(id))
  if queue == 'learn' and call('HGET', key.rebuild(model), 'batch') == id then continue_rebuild(model) end
end

-- Put a leased batch back. After the first, a death counts against it only between `begin_rows` and
-- the end of that step: a worker that dies waiting, or loading its replica, says nothing of the rows.
local function end_lease(lease, died)
  local id = call('HGET', key.leases(), lease)
  if not id then return end
  call('HDEL', key.leases(), lease)
  local batch = key.batch(id)
  local model, step, working_on, crashes, crashed_at =
    unpack(call('HMGET', batch, 'model', 'step', 'working_on', 'crashes', 'crashed_at'))
  if step and died then call('HINCRBY', key.activity(model), 'deaths', 1) end
  if step and died and (not crashes or working_on == step)
    and call('HINCRBY', batch, 'crashes', 1) > CRASHES_BEFORE_ROW_BY_ROW then
    call('HSET', batch, 'crashed_at', step,
      'row_crashes', crashed_at == step and hash_number(batch, 'row_crashes') + 1 or 1)
  end
  make_waiting(id)
end

local function bury(worker, died)
  end_lease(worker .. ' classify', died)
  end_lease(worker .. ' learn', died)
  call('ZREM', key.workers(), worker)
  stop_listening(worker)
end

local function bury_the_silent()
  for _, span in ipairs({{0, now()}, {latest_heartbeat(), '+inf'}}) do
    for _, worker in ipairs(call('ZRANGEBYSCORE', key.workers(), unpack(span))) do bury(worker, true) end
  end
end

-- `step` is a writes.Step or a writes.CommitPrecondition. Each step of a batch can be recorded once, whoever computed it.
local function is_next(step)
  return tonumber(call('HGET', key.batch(step.batch), 'step')) == step.step
end

local function record_step(model, step, reply)
  local batch, replies = key.batch(step.batch), key.batch_reply(step.batch)
  call_each('HSET', key.failed(model), step.failed)
  if call('HGET', batch, 'awaited') == '1' then
    call('XADD', replies, integer(step.step + 1), step.last and 'last' or 'part', reply)
    call('EXPIRE', replies, REPLY_SECONDS)
  end
  call('HINCRBY', key.totals(), 'steps', 1)
  call('HDEL', key.activity(model), 'deaths')
  if step.last then
    close_batch(step.batch)
  else
    call('HSET', batch, 'step', step.step + 1, 'done', step.done)
  end
end
