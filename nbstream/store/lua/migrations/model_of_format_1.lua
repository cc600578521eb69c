-- Bring a model from format 1 to format 2, unless another process has done so.
-- Arguments: model, generation, its new record, the seconds that it remembers texts, how many outcomes
-- are no longer kept, then a number and an outcomes.Outcome for each of the others.

local model, generation = ARGV[1], ARGV[2]
local state = key.state(generation)
local record = call('HGET', state, 'record')
if not record or cjson.decode(record).format ~= 1 then return end
call_each('ZADD', key.outcomes(generation), ARGV, 6)
call('HSET', state, 'record', ARGV[3], 'outcomes_dropped', ARGV[5])
for _, id in ipairs(call('HKEYS', key.review(model))) do
  call('ZADD', key.review_expiry(model), 'NX', now() + ARGV[4], id)
end
expire_by(model, 0)
local prefix = 'nbstream:model:'
call('DEL', prefix .. generation .. ':holdout', prefix .. generation .. ':history',
  prefix .. model .. ':review-offered')
