-- Helpers that every script has.

local call = redis.call
local CHUNK = 3000 -- even, and twice it is under the 8,000 values that `unpack` can take

local function now()
  local time = call('TIME')
  return time[1] + time[2] / 1e6
end

local function integer(number)
  return string.format('%d', number)
end

local function hash_number(name, field)
  return tonumber(call('HGET', name, field)) or 0
end

-- Run a command on any number of values, none included: all, or those from `start` to `stop`.
local function call_each(command, name, values, start, stop)
  stop = stop or #values
  for first = start or 1, stop, CHUNK do
    call(command, name, unpack(values, first, math.min(first + CHUNK - 1, stop)))
  end
end

local function is_alive(worker)
  return (tonumber(call('ZSCORE', key.workers(), worker)) or 0) > now()
end

local function live_workers()
  return call('ZCOUNT', key.workers(), now(), '+inf')
end

-- Bytes used, `maxmemory` (0 for none) and the eviction policy.
local function memory()
  local info = call('INFO', 'memory')
  return tonumber(info:match('used_memory:(%d+)')),
    tonumber(info:match('\nmaxmemory:(%d+)')) or 0,
    info:match('maxmemory_policy:(%S+)') or ''
end
