-- Let a moderator hold some texts for a while, so that nobody else is offered them.
-- Arguments: model, moderator, how many, then the ids to choose from, best first.
-- Result: the ids that the moderator now holds.

local claims, moderator, count = key.review_claims(ARGV[1]), ARGV[2], tonumber(ARGV[3])
local all, taken, held = call('HGETALL', claims), {}, {}
for i = 1, #all, 2 do
  local ends, ids = cmsgpack.unpack(all[i + 1])
  if ends < now() then
    call('HDEL', claims, all[i])
  elseif all[i] ~= moderator then
    for _, id in ipairs(ids) do taken[id] = true end
  end
end
for i = 4, #ARGV do
  if #held < count and not taken[ARGV[i]] then held[#held + 1] = ARGV[i] end
end
call('HSET', claims, moderator, cmsgpack.pack(now() + CLAIM_SECONDS, held))
call('EXPIRE', claims, CLAIM_SECONDS)
return held
