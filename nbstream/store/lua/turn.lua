-- Ask whether a learn batch may commit. A model's learn batches commit in the order submitted, and
-- one that names ids also waits for texts sent earlier to be classified and remembered.
-- Arguments: worker, batch, generation.
-- Result: {verdict, classify batches waiting, other learn batches that are open for this model
-- or waiting, the tip of the log}.
-- The verdict is 'go', 'wait', or 'leave' if the batch is no longer this worker's or one ahead of it
-- needs a worker.

local worker, id, generation = unpack(ARGV)
local model, holder, number, has_ids =
  unpack(call('HMGET', key.batch(id), 'model', 'worker', 'number', 'has_ids'))

local function verdict()
  if holder ~= worker or call('HGET', key.models(), model) ~= generation then return 'leave' end
  local first = call('ZRANGE', key.open_batches(model, 'learn'), 0, 0)[1]
  if first ~= id then
    return call('HEXISTS', key.batch(first), 'worker') == 1 and 'wait' or 'leave'
  end
  if has_ids == '1' and call('ZCOUNT', key.open_batches(model, 'classify'), 0, number) > 0 then
    return 'wait'
  end
  return call('EXISTS', key.pause(model)) == 1 and 'wait' or 'go'
end

return {
  verdict(), call('ZCARD', key.waiting('classify')),
  math.max(call('ZCARD', key.open_batches(model or '', 'learn')) - 1, call('ZCARD', key.waiting('learn'))),
  call('HGET', key.state(generation), 'tip'),
}
