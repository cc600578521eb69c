-- Note a replica's position in the change log, drop what every live replica has read, and give the
-- log's end together with the totals that it leads to.
-- Arguments: generation, worker, position (-1 to start from now).
-- Result: {time, {position, tip, fit, surprise, then the fields of a Progress}, labels}, or nil if the generation is gone.
-- uses: logs

local generation, worker, position = ARGV[1], ARGV[2], tonumber(ARGV[3])
local state, readers = key.state(generation), key.log_readers(generation)
if call('EXISTS', state) == 0 then return nil end
if position < 0 then position = hash_number(state, 'position') end
if tonumber(call('HGET', readers, worker)) ~= position then call('HSET', readers, worker, position) end

trim_log(generation, worker)

return {
  tostring(now()),
  call('HMGET', state, 'position', 'tip', 'fit', 'surprise', 'changes', 'retracted', 'skew'),
  call('HGETALL', key.labels(generation)),
}
