-- Begin to rebuild a model into a new generation. Sending it again changes nothing.
-- Arguments: model, its generation, the new one, that one's record, then for an import, the number of
-- texts and 1 if it may replace those that the model holds.
-- Result: {'begun', the first of the row numbers that an import may use}; {'busy'} if the model has
-- changed or is being rebuilt; or {'occupied'}. An import that is still being sent gives way.
-- uses: queueing, generations

local model, current, generation, record, texts, may_replace = unpack(ARGV)
local rebuild = key.rebuild(model)
if call('HGET', rebuild, 'generation') ~= generation and call('HGET', key.models(), model) ~= generation then
  if call('HGET', key.models(), model) ~= current or call('HEXISTS', rebuild, 'batch') == 1 then
    return {'busy'}
  end
  if may_replace == '0' and call('EXISTS', key.ledger(current)) == 1 then return {'occupied'} end
  abandon_rebuild(model, 'another import or rebuild took over')
  call('HSET', key.state(generation), 'record', record, 'tip', generation)
  call('HSET', rebuild, 'generation', generation)
  if texts then
    call('HSET', rebuild, 'first_row', call('HINCRBY', key.totals(), 'rows', texts) - texts + 1,
      'deadline', now() + STAGING_SECONDS)
    expire_by(model, now() + STAGING_SECONDS)
  else
    continue_rebuild(model)
  end
end
return {'begun', hash_number(rebuild, 'first_row')}
