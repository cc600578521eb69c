-- Lease the batch whose turn it is. After a lost reply, the same batch comes again.
-- Arguments: a wire.Claimant, 1 to listen for the bell if no batch is waiting, the queues in the order
-- to try them.
-- Result: {batch, its hash, its model's generation, the tip of that generation's log, the number of
-- the model's oldest open batch in the queue, whether predictions are in demand}; nil if there is none;
-- or 'suspended'.
-- uses: queueing

local claimant, queues = cmsgpack.unpack(ARGV[1]), {unpack(ARGV, 3)}
local worker = claimant.worker

local function held_batch(queue)
  local id = call('HGET', key.leases(), worker .. ' ' .. queue)
  if id and call('EXISTS', key.batch(id)) == 0 then
    call('HDEL', key.leases(), worker .. ' ' .. queue)
    return nil
  end
  return id
end

local id
for _, queue in ipairs(queues) do id = id or held_batch(queue) end
if not id and call('EXISTS', key.rq_suspended()) == 1 then return 'suspended' end
for _, queue in ipairs(queues) do id = id or next_batch(queue, claimant.declined) end
if not id then
  for _, queue in ipairs(ARGV[2] == '1' and queues or {}) do call('SADD', key.listeners(queue), worker) end
  return nil
end

local model, queue = unpack(call('HMGET', key.batch(id), 'model', 'queue'))
stop_waiting(model, queue, id)
stop_listening(worker)
call('ZADD', key.workers(), now() + LEASE_SECONDS, worker)
call('HSET', key.leases(), worker .. ' ' .. queue, id)
call('HSET', key.batch(id), 'worker', worker)
wake_for_waiting()
local generation = call('HGET', key.models(), model) or ''
return {
  id, call('HGETALL', key.batch(id)), generation, call('HGET', key.state(generation), 'tip'),
  call('ZRANGE', key.open_batches(model, queue), 0, 0, 'WITHSCORES')[2], call('EXISTS', key.in_demand()),
}
