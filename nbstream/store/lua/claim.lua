-- Lease the oldest waiting batch of a lane. After a lost reply, the same batch comes again.
-- Arguments: worker, lane.
-- Result: {batch, its hash, its model's generation, the tip of that generation's log, the number of
-- the model's oldest open batch in the lane, whether predictions are in demand}, or nil.

local worker, lane = unpack(ARGV)
local lease = worker .. ' ' .. lane
local id = call('HGET', key.leases(), lease) or call('ZPOPMIN', key.waiting(lane))[1]
local model = id and call('HGET', key.batch(id), 'model')
if not model then
  call('HDEL', key.leases(), lease)
  return nil
end
call('ZADD', key.workers(), now() + LEASE_SECONDS, worker)
call('HSET', key.leases(), lease, id)
call('HSET', key.batch(id), 'worker', worker)
local generation = call('HGET', key.models(), model) or ''
return {
  id, call('HGETALL', key.batch(id)), generation, call('HGET', key.state(generation), 'tip'),
  call('ZRANGE', key.open_batches(model, lane), 0, 0, 'WITHSCORES')[2], call('EXISTS', key.in_demand()),
}
