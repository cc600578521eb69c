-- Helpers that every script has.

local call = redis.call
local CHUNK = 3000 -- even, and twice it is under the 8,000 values that `unpack` can take

local clock
local function now()
  clock = clock or call('TIME')
  return clock[1] + clock[2] / 1e6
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

-- A heartbeat from further ahead than this was made before Redis's clock stepped back.
local function latest_heartbeat()
  return now() + LEASE_SECONDS + 1
end

local function is_alive(worker)
  local dies = tonumber(call('ZSCORE', key.workers(), worker)) or 0
  return dies > now() and dies < latest_heartbeat()
end

local function live_workers()
  return call('ZCOUNT', key.workers(), now(), latest_heartbeat())
end

-- Note that from the time `from`, the append-only file holds a text that should be gone.
local function note_erasure(from)
  if from < (tonumber(call('GET', key.erased())) or math.huge) then call('SET', key.erased(), from) end
end

-- Have the sweeper look at a model by the time `by`.
local function expire_by(model, by)
  call('ZADD', key.expiries(), 'LT', by, model)
end
