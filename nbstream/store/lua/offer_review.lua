-- The review list.
-- Arguments: model.
-- Result: a list of {id, entry, 1 for an audit text}, with an audit text in every fourth place.

local model = ARGV[1]
local unsure = call('ZRANGE', key.review_unsure(model), 0, -1)
local audit = call('ZRANGE', key.review_audit(model), 0, -1)
local items, listed = {}, {}
while #unsure + #audit > 0 do
  local id = table.remove((#unsure == 0 or #items % 4 == 3 and #audit > 0) and audit or unsure)
  if not listed[id] then
    listed[id] = true
    local is_audit = call('ZSCORE', key.review_audit(model), id)
    items[#items + 1] = {id, call('HGET', key.review(model), id), is_audit and 1 or 0}
  end
end
return items
