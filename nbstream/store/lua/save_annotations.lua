-- Write changes to a model's annotations, and let go of their lock.
-- Arguments: model, the holder's token, then fields and their values, which are '' to delete.

local name, lock = key.annotations(ARGV[1]), key.annotations_lock(ARGV[1])
for i = 3, #ARGV, 2 do
  if ARGV[i + 1] == '' then call('HDEL', name, ARGV[i]) else call('HSET', name, ARGV[i], ARGV[i + 1]) end
end
if call('GET', lock) == ARGV[2] then call('DEL', lock) end
