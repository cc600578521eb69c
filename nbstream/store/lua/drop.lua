-- Delete a model with all that it holds, open batches included, if it still has this generation.
-- Arguments: model, generation.
-- uses: queueing, generations, remembering

local model, generation = unpack(ARGV)
if call('HGET', key.models(), model) ~= generation then return end
abandon_rebuild(model, '')
delete_generation(generation)
delete_remembered(model)
for _, queue in ipairs(QUEUES) do
  for _, id in ipairs(call('ZRANGE', key.open_batches(model, queue), 0, -1)) do close_batch(id) end
end
for _, name in ipairs(MODEL_KEYS) do call('UNLINK', name(model)) end
call('UNLINK', key.inbox(model))
call('ZREM', key.expiries(), model)
call('HDEL', key.models(), model)
