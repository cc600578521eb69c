-- Why a batch cannot be taken now, as {cause, figure, figure}, or nil if it can. Needs `results`.
local function pressure(model, lane, awaited, bytes_to_be_freed)
  local used, limit, policy = memory()
  used = used - (bytes_to_be_freed or 0)
  if policy:find('^allkeys') then return {'evicting', policy, 0} end
  local growth = LEARNED_GROWTH * hash_number(key.totals(), 'learn')
  if limit > 0 and used + growth > MEMORY_SHARE * limit and (lane == 'learn' or not awaited) then
    return {growth > 0 and 'filling' or 'full', used, limit}
  end
  local queued = hash_number(key.totals(), lane)
  if queued > QUEUED_BYTES then return {'queued', queued, QUEUED_BYTES} end
  if lane == 'classify' and not awaited then
    local slowest, newest = results_span(model)
    if newest - slowest >= UNREAD_RESULTS then return {'unread', newest - slowest, UNREAD_RESULTS} end
  end
end
