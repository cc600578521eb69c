-- Look at the oldest entries of an inbox, unless the queues have no room for them.
-- Arguments: model, how many.
-- Result: {how many entries were ever taken, the entries}.
-- uses: results, pressure

local model = ARGV[1]
-- The inbox cannot slow its writers, so unread results do not hold it back.
if pressure(model, 'learn', true) or pressure(model, 'classify', true) then return {0, {}} end
return {hash_number(key.activity(model), 'inbox'), call('LRANGE', key.inbox(model), 0, ARGV[2] - 1)}
