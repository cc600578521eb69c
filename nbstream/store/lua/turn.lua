-- Ask whether a learn batch may commit. A model's learn batches commit in the order submitted, and
-- one that names ids also waits for texts sent earlier to be classified and remembered.
-- Arguments: a wire.Claimant, batch, generation.
-- Result: {verdict, the tip of the log, then 1 or 0 for: a classify batch waits; another learn batch is
-- open for this model; another model's could commit now; this model is being rebuilt}.
-- The verdict is 'go', 'wait', or 'leave' if the batch is no longer this worker's, or if the worker has
-- something better to do than to wait.
-- uses: queueing

local claimant, id, generation = cmsgpack.unpack(ARGV[1]), ARGV[2], ARGV[3]
local model, holder, number, has_ids =
  unpack(call('HMGET', key.batch(id), 'model', 'worker', 'number', 'has_ids'))
if holder ~= claimant.worker or call('HGET', key.models(), model) ~= generation
  or call('EXISTS', key.pause(model)) == 1 then
  return {'leave'}
end
local _, has_other_work = next_batch('learn', claimant.declined)

local verdict = 'go'
if first_of(key.open_batches(model, 'learn')) ~= id
  or has_ids == '1' and call('ZCOUNT', key.open_batches(model, 'classify'), 0, number) > 0 then
  verdict = has_other_work and 'leave' or 'wait'
end
-- After a failover, this worker can seem to hold a classify batch that it has finished.
local has_classify_work = next_batch('classify', claimant.declined)
  or call('HGET', key.leases(), holder .. ' classify')
return {
  verdict, call('HGET', key.state(generation), 'tip'), has_classify_work and 1 or 0,
  call('ZCARD', key.open_batches(model, 'learn')) > 1 and 1 or 0, has_other_work and 1 or 0,
  call('EXISTS', key.rebuild(model)),
}
