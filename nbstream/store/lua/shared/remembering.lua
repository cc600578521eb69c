-- Remembered texts that wait for a label. An entry begins with its row number and a line break.

local function entry_number(entry)
  return tonumber(entry:match('^%d+'))
end

-- A text that takes another's place keeps the tags that it does not name, so that erasing by tag finds it.
local function with_tags_of(old, new)
  local parts = '^(%d+\n[^\n]*\n[%d.]+) ?([^\n]*)()'
  local _, earlier = old:match(parts)
  local tags = earlier ~= '' and cjson.decode(earlier).tags
  if not tags then return new end
  local head, own, rest = new:match(parts)
  local notes = own ~= '' and cjson.decode(own) or {}
  for name, value in pairs(notes.tags or {}) do tags[name] = value end
  notes.tags = tags
  return head .. ' ' .. cjson.encode(notes) .. new:sub(rest)
end

local function leave_review(model, ids)
  call_each('HDEL', key.review(model), ids)
  call_each('ZREM', key.review_unsure(model), ids)
  call_each('ZREM', key.review_audit(model), ids)
  call_each('ZREM', key.review_expiry(model), ids)
end

-- Drop the oldest chunks while they have expired or the total is over `cap` bytes. Give the time at
-- which the next expires. A rebuild can have set an earlier time for the rows up to some number.
local function expire_remembered(model, cap)
  local order, activity = key.remembered_order(model), key.activity(model)
  for _ = 1, 100 do
    local chunk = call('LINDEX', order, 0)
    if not chunk then return math.huge end
    local rest, expires, bytes, newest = cmsgpack.unpack_limit(chunk, 3)
    local held, through, by = unpack(call('HMGET', activity, 'remembered_bytes', 'shortened_through', 'shortened_to'))
    if through and newest <= tonumber(through) then expires = math.min(expires, tonumber(by)) end
    if expires > now() and tonumber(held) <= cap then return expires end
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
    note_erasure(0)
  end
  return 0
end

-- Drop what has expired from the review list, and give the time at which the next text does.
local function expire_review(model)
  local expired = call('ZRANGEBYSCORE', key.review_expiry(model), 0, now())
  leave_review(model, expired)
  if #expired > 0 then note_erasure(0) end
  return tonumber(call('ZRANGE', key.review_expiry(model), 0, 0, 'WITHSCORES')[2]) or math.huge
end
