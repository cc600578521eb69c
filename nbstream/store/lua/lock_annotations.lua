-- Take the lock on a model's annotations. It ends by itself if its holder dies.
-- Arguments: model, the holder's token.
-- Result: 0 if someone else holds it.

local name = key.annotations_lock(ARGV[1])
if (call('GET', name) or ARGV[2]) ~= ARGV[2] and call('TTL', name) <= PAUSE_SECONDS then return 0 end
call('SET', name, ARGV[2], 'EX', PAUSE_SECONDS)
return 1
