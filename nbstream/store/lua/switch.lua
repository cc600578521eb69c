-- Give a model the generation that a rebuild has made, if that has caught up.
-- Arguments: a writes.CommitPrecondition for the new generation, and how many seconds it remembers texts.
-- uses: committing, generations

local expected = cmsgpack.unpack(ARGV[1])
if may_commit(expected) ~= 'go' then return end
local model, new = call('HGET', key.batch(expected.batch), 'model'), expected.generation
local old = call('HGET', key.models(), model)
if old == new or call('EXISTS', key.rebuild_behind(model)) == 1 then return end

-- The rolling figures describe the texts that were learned, so only an import starts them afresh.
if call('HEXISTS', key.rebuild(model), 'first_row') == 0 then
  for _, name in ipairs({key.outcomes, key.audits, key.late_labels}) do
    if call('EXISTS', name(old)) == 1 then call('RENAME', name(old), name(new)) end
  end
  for _, counter in ipairs({'feedback', 'agreed', 'outcomes_dropped'}) do
    call('HSET', key.state(new), counter, hash_number(key.state(old), counter))
  end
end

-- No text is remembered for longer from now than the new settings say.
local activity, by = key.activity(model), now() + ARGV[2]
call('HSET', activity, 'shortened_through', hash_number(key.totals(), 'rows'), 'shortened_to', by)
for _, id in ipairs(call('ZRANGE', key.review_expiry(model), 0, -1)) do
  call('ZADD', key.review_expiry(model), 'LT', by, id)
end
expire_by(model, by)

delete_generation(old)
end_rebuild(model)
call('HSET', key.models(), model, new)
