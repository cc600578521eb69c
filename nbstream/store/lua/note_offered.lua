-- Record the audit texts that the review list gave out, so that it shows if a moderator skips them.
-- Arguments: model, then a row number and an outcomes.Outcome for each text.

local generation = call('HGET', key.models(), ARGV[1])
if not generation then return end
local audits = key.audits(generation)
for i = 2, #ARGV, 2 do
  if call('ZCOUNT', audits, ARGV[i], ARGV[i]) == 0 then call('ZADD', audits, ARGV[i], ARGV[i + 1]) end
end
call('ZREMRANGEBYRANK', audits, 0, -AUDITS_KEPT - 1)
