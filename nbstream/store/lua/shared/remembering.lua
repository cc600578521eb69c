-- Classified texts that wait for a label. An entry begins with its row number and a line break.

local function entry_number(entry)
  return tonumber(entry:match('^%d+'))
end

local function leave_review(model, ids)
  call_each('HDEL', key.review(model), ids)
  call_each('ZREM', key.review_unsure(model), ids)
  call_each('ZREM', key.review_audit(model), ids)
end

-- Drop the oldest chunks while they have expired or the total is over `cap` bytes.
local function expire_remembered(model, cap)
  local order, activity = key.remembered_order(model), key.activity(model)
  for _ = 1, 100 do
    local chunk = call('LINDEX', order, 0)
    if not chunk then return end
    local rest, expires, bytes, newest = cmsgpack.unpack_limit(chunk, 3)
    if expires > now() and hash_number(activity, 'remembered_bytes') <= cap then return end
    local _, ids = cmsgpack.unpack_one(chunk, rest)
    local stale = {}
    for i, entry in ipairs(call('HMGET', key.remembered(model), unpack(ids))) do
      if entry and entry_number(entry) <= newest then stale[#stale + 1] = ids[i] end
    end
    call_each('HDEL', key.remembered(model), stale)
    call_each('HDEL', key.superseded(model), stale)
    leave_review(model, stale)
    call('HINCRBY', activity, 'remembered_bytes', 0 - bytes)
    call('ZREMRANGEBYSCORE', key.traffic(model), 0, integer(newest))
    call('LPOP', order)
  end
end
