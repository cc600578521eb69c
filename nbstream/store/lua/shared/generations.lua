local function delete_generation(generation)
  for _, label in ipairs(call('HKEYS', key.labels(generation))) do
    call('UNLINK', key.counts(generation, label))
  end
  for _, name in ipairs(GENERATION_KEYS) do call('UNLINK', name(generation)) end
  call('SET', key.erased(), 1)
end

-- Everything under a model's name, open batches included. Needs `queueing`.
local function delete_name(model)
  for _, lane in ipairs({'classify', 'learn'}) do
    for _, id in ipairs(call('ZRANGE', key.open_batches(model, lane), 0, -1)) do close_batch(id) end
  end
  for _, name in ipairs(MODEL_KEYS) do call('UNLINK', name(model)) end
  call('UNLINK', key.inbox(model))
  call('HDEL', key.models(), model)
end
