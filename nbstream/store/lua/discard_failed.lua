-- Delete failed rows, unless a row with a later number has taken the place.
-- Arguments: model, then a field and a row number for each.

local failed = key.failed(ARGV[1])
for i = 2, #ARGV, 2 do
  local row = call('HGET', failed, ARGV[i])
  if row and row:match('^{"number":(%d+)') == ARGV[i + 1] then call('HDEL', failed, ARGV[i]) end
end
