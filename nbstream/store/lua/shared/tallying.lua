-- The counters behind `trends`. A cell is JSON of {texts, {label: {predictions, corrected texts}}}.

-- Add to some cells, and drop those that were written longest ago while there are more than `kept`.
local function add_cells(name, of_all, of_tags, cells, kept)
  if #cells == 0 then return end
  for _, cell in ipairs(cells) do
    local stored = call('HGET', name, cell.field)
    local sums = stored and cjson.decode(stored) or {0, {}}
    sums[1] = sums[1] + cell.texts
    for label, more in pairs(cell.labels) do
      local old = sums[2][label] or {0, 0}
      sums[2][label] = {old[1] + more[1], math.floor(1000 * (old[2] + more[2]) + 0.5) / 1000}
    end
    call('HSET', name, cell.field, cjson.encode(sums))
    call('ZADD', cell.field:sub(1, 1) == '\n' and of_all or of_tags, now(), cell.field)
  end
  for _, order in ipairs({of_all, of_tags}) do
    local oldest = call('ZRANGE', order, 0, -kept - 1)
    call_each('HDEL', name, oldest)
    call_each('ZREM', order, oldest)
  end
end

local function add_tallies(model, tallies)
  for label, count in pairs(tallies.predicted) do call('HINCRBY', key.predicted(model), label, count) end
  add_cells(key.minutes(model), key.all_minutes_order(model), key.minutes_order(model), tallies.minutes, tallies.kept)
  add_cells(key.hours(model), key.all_hours_order(model), key.hours_order(model), tallies.hours, tallies.kept)
  if #tallies.groups == 0 then return end
  for _, group in ipairs(tallies.groups) do call('ZADD', key.trend_groups(model), now(), group) end
  call('ZREMRANGEBYSCORE', key.trend_groups(model), 0, now() - TREND_GROUP_SECONDS)
end
