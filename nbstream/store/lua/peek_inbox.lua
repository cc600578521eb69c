-- Look at the oldest entries of an inbox, unless the queues have no room for them.
-- Arguments: model, how many.
-- Result: {how many entries were ever taken, the entries}.
-- uses: results, pressure

local model = ARGV[1]
-- The inbox cannot slow its writers, so neither its own size nor unread results hold it back.
local size = call('MEMORY', 'USAGE', key.inbox(model)) or 0
if pressure(model, 'learn', true, size) or pressure(model, 'classify', true, size) then
  return {0, {}}
end
return {hash_number(key.activity(model), 'inbox'), call('LRANGE', key.inbox(model), 0, ARGV[2] - 1)}
