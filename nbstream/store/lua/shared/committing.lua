-- 'go' if `basis`, a wire.Basis, names the next step of its model's next batch and the counts as they
-- stand. Otherwise 'stale', or 'paused'. Needs `queueing`.
local function may_commit(basis)
  local model = call('HGET', key.batch(basis.batch), 'model')
  if not is_next(basis) or call('HGET', key.models(), model) ~= basis.generation
    or call('ZRANK', key.open_batches(model, 'learn'), basis.batch) ~= 0
    or basis.tip ~= '' and call('HGET', key.state(basis.generation), 'tip') ~= basis.tip then
    return 'stale'
  end
  return call('EXISTS', key.pause(model)) == 1 and 'paused' or 'go'
end
