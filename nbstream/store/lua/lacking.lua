-- What this user's ACL lacks, found without writing anything.
-- Arguments: the prefix of RQ's keys.
-- Result: the missing rules.

local function may(...)
  local is_known, is_allowed = pcall(redis.acl_check_cmd, ...)
  return is_allowed or not is_known
end

local lacking, own = {}, key.totals()
local function need(rule, ...)
  if not may(...) then lacking[#lacking + 1] = rule end
end

if may('PING') and not (may('EXISTS', own) or may('HSET', own, 'a', 1)) then return {'~nbstream:*'} end
need('~' .. ARGV[1] .. ':*', 'EXISTS', key.rq_queues())
need('+ping', 'PING')
need('+time', 'TIME')
need('+@string', 'SET', own, 1)
need('+@hash', 'HSET', own, 'a', 1)
need('+@list', 'RPUSH', own, 1)
need('+@set', 'SADD', own, 1)
need('+@sortedset', 'ZADD', own, 1, 1)
need('+@stream', 'XADD', own, '*', 'a', 1)
need('+@keyspace', 'UNLINK', own)
return lacking
