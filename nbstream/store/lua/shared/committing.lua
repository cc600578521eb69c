-- uses: queueing

-- 'go' if `expected`, a writes.CommitPrecondition, names the next step of its model's next batch and the counts as they
-- stand. Otherwise 'stale', or 'paused'.
local function may_commit(expected)
  local model = call('HGET', key.batch(expected.batch), 'model')
  if not is_next(expected)
    or call('HGET', key.models(), model) ~= expected.generation
      and call('HGET', key.rebuild(model), 'generation') ~= expected.generation
    or call('ZRANK', key.open_batches(model, 'learn'), expected.batch) ~= 0
    or expected.tip ~= '' and call('HGET', key.state(expected.generation), 'tip') ~= expected.tip then
    return 'stale'
  end
  return call('EXISTS', key.pause(model)) == 1 and 'paused' or 'go'
end
