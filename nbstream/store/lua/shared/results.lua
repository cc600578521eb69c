-- Predictions for pushed texts are numbered from 1; a group's position is the last it has read.

-- The position of the group that is furthest behind, and the number of the newest prediction.
local function results_span(model)
  local slowest
  for _, position in ipairs(call('HVALS', key.result_groups(model))) do
    slowest = math.min(slowest or math.huge, tonumber(position))
  end
  local activity = key.activity(model)
  return slowest or hash_number(activity, 'results_dropped'), hash_number(activity, 'results')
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
