-- Look at the oldest entries of an inbox, unless the queues have no room for them.
-- Arguments: model, how many, the bytes that Redis uses, its maxmemory.
-- Result: {how many entries were ever taken, the entries}.
-- uses: pressure

local model, count = ARGV[1], tonumber(ARGV[2])
local entries, bytes = call('LRANGE', key.inbox(model), 0, count - 1), 0
for _, entry in ipairs(entries) do bytes = bytes + #entry end
-- The inbox cannot slow its writers, so neither its own size nor unread results hold it back.
local used = ARGV[3] - bytes / math.max(1, #entries) * call('LLEN', key.inbox(model))
for _, queue in ipairs({'learn', 'classify'}) do
  if pressure(model, {queue = queue, growth = bytes}, used, tonumber(ARGV[4])) then return {0, {}} end
end
return {hash_number(key.activity(model), 'inbox'), entries}
