-- The review list. An entry begins with its row number and a line break.

local function leave_review(model, ids)
  call_each('HDEL', key.review(model), ids)
  call_each('ZREM', key.review_unsure(model), ids)
  call_each('ZREM', key.review_audit(model), ids)
  call_each('ZREM', key.review_expiry(model), ids)
end

-- Take these ids off the list, unless they were put on it from the row `number` on.
local function leave_review_before(model, ids, number)
  local older = {}
  for _, id in ipairs(ids) do
    local entry = call('HGET', key.review(model), id)
    if entry and tonumber(entry:match('^%d+')) < number then older[#older + 1] = id end
  end
  leave_review(model, older)
end

-- Drop what has expired, and give the time at which the next text does.
local function expire_review(model)
  local expired = call('ZRANGEBYSCORE', key.review_expiry(model), 0, now())
  leave_review(model, expired)
  if #expired > 0 then note_erasure(0) end
  return tonumber(call('ZRANGE', key.review_expiry(model), 0, 0, 'WITHSCORES')[2]) or math.huge
end
