-- Put a model's open batches of format 1 in line. A batch without a `format` has rows of format 1.
-- Arguments: model.
-- uses: queueing

for _, queue in ipairs(QUEUES) do
  for _, id in ipairs(call('ZRANGE', key.open_batches(ARGV[1], queue), 0, -1)) do
    if call('HDEL', key.batch(id), 'lane') == 1 then call('HSET', key.batch(id), 'queue', queue, 'growth', 0) end
    if call('ZREM', 'nbstream:waiting:' .. queue, id) == 1 then make_waiting(id) end
  end
end
