-- Replace the entries seen by `peek_inbox` with the batches made from them.
-- Arguments: model, the number taken as it was seen, how many entries, the failed entries as
-- fields and values, then a wire.Header and the rows of each batch.
-- Result: 0 if another worker took them first.
-- uses: queueing

local model, taken, count = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
if hash_number(key.activity(model), 'inbox') ~= taken or call('LLEN', key.inbox(model)) < count
  or call('HEXISTS', key.models(), model) == 0 then
  return 0
end
call('HINCRBY', key.activity(model), 'inbox', count)
call('LTRIM', key.inbox(model), count, -1)
call_each('HSET', key.failed(model), cmsgpack.unpack(ARGV[4]))
for i = 5, #ARGV, 2 do open_batch(model, cmsgpack.unpack(ARGV[i]), ARGV[i + 1]) end
return 1
