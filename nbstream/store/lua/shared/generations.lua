-- Delete generations, and end rebuilds.

local function delete_generation(generation)
  for _, label in ipairs(call('HKEYS', key.labels(generation))) do
    call('UNLINK', key.counts(generation, label))
  end
  for _, name in ipairs(GENERATION_KEYS) do call('UNLINK', name(generation)) end
  call('SREM', key.unread_logs(), generation)
  note_erasure(0)
end

local function end_rebuild(model)
  call('UNLINK', key.rebuild(model), key.rebuild_behind(model), key.rebuild_changed(model),
    key.rebuild_staged(model))
end

local function abandon_rebuild(model, reason)
  local generation = call('HGET', key.rebuild(model), 'generation')
  if not generation then return end
  delete_generation(generation)
  end_rebuild(model)
  call('HSET', key.rebuild_failure(model), generation, reason)
  call('EXPIRE', key.rebuild_failure(model), REPLY_SECONDS)
end
