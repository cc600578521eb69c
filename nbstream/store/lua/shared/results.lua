-- Predictions for pushed texts are numbered from 1; a group's position is the last it has read.

-- The position of the group that is furthest behind, the number of the newest prediction, and that
-- group's name, which is '' if there is no group yet.
local function results_span(model)
  local activity, groups = key.activity(model), call('HGETALL', key.result_groups(model))
  local slowest, name
  for i = 1, #groups, 2 do
    if tonumber(groups[i + 1]) < (slowest or math.huge) then slowest, name = tonumber(groups[i + 1]), groups[i] end
  end
  return slowest or hash_number(activity, 'results_dropped'), hash_number(activity, 'results'), name or ''
end

-- How many predictions a model may hold. With many labels, their bytes set the limit.
local function most_results(model)
  return math.min(UNREAD_RESULTS, math.floor(UNREAD_BYTES / hash_number(key.activity(model), 'result_bytes')))
end

-- Drop predictions that every group has read, beyond the newest `keep`.
local function trim_results(model, keep)
  local slowest, newest = results_span(model)
  local through = math.min(slowest, newest - keep)
  if through > hash_number(key.activity(model), 'results_dropped') then
    call('HSET', key.activity(model), 'results_dropped', through)
    call('XTRIM', key.results(model), 'MINID', integer(through + 1))
  end
end
