-- uses: results

-- Why a batch cannot be taken now, as {cause, figure, limit, group}, or nil if it can.
-- `header` is a wire.Header. Scripts may not ask how much memory is `used` of the `limit`, so callers do.
local function pressure(model, header, used, limit)
  local reserved = hash_number(key.totals(), 'reserved')
  local is_answer = header.queue == 'classify' and header.awaited
  local room = limit * (is_answer and AWAITED_MEMORY_SHARE or MEMORY_SHARE) - used
  if limit > 0 and header.growth > 0 and reserved + header.growth > room then
    return {reserved > 0 and 'filling' or 'full', used, limit}
  end
  local queued = hash_number(key.totals(), header.queue)
  if queued > QUEUED_BYTES then return {'queued', queued, QUEUED_BYTES} end
end

local function unread_pressure(model)
  local slowest, newest, group = results_span(model)
  if newest - slowest >= most_results(model) then
    return {'unread', newest - slowest, most_results(model), group}
  end
end
