-- Replace the holdout of format 1 with outcomes, unless another process has done so.
-- Arguments: generation, its new record, how many outcomes were dropped, the two old keys, then a
-- number and an outcomes.Outcome for each outcome.

local state = key.state(ARGV[1])
local record = call('HGET', state, 'record')
if not record or cjson.decode(record).format ~= 1 then return end
call_each('ZADD', key.outcomes(ARGV[1]), ARGV, 6)
call('HSET', state, 'record', ARGV[2], 'outcomes_dropped', ARGV[3])
call('DEL', ARGV[4], ARGV[5])
