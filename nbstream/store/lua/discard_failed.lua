-- Delete failed rows, unless a later failure has taken the place.
-- Arguments: model, then a field and the value that was read from it for each.

local failed = key.failed(ARGV[1])
for i = 2, #ARGV, 2 do
  if call('HGET', failed, ARGV[i]) == ARGV[i + 1] then call('HDEL', failed, ARGV[i]) end
end
note_erasure(0)
