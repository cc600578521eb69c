-- Move a group's position forward, making the group at the oldest kept prediction if it is new.
-- Arguments: model, group, the last prediction read (0 to only ask).
-- Result: {the group's position, the newest prediction}, or nil if there is no such model.
-- uses: results

local model, group, read = ARGV[1], ARGV[2], tonumber(ARGV[3])
if call('HEXISTS', key.models(), model) == 0 then return nil end
local activity, groups = key.activity(model), key.result_groups(model)
local newest = hash_number(activity, 'results')
call('HSETNX', groups, group, hash_number(activity, 'results_dropped'))
if read > hash_number(groups, group) and read <= newest then
  call('HSET', groups, group, read)
  call('HSET', activity, 'results_read_at', math.floor(now()))
  expire_by(model, now() + READ_RESULTS_SECONDS)
  trim_results(model, most_results(model))
end
return {hash_number(groups, group), newest}
