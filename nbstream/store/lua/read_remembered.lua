-- Read remembered texts.
-- Arguments: model, a block and an offset for each as one MessagePack list, the most bytes to give.
-- Result: the records, each empty if it is erased or its block is gone; or nil if they are too large.
-- uses: remembering

local places, records, room = cmsgpack.unpack(ARGV[2]), {}, tonumber(ARGV[3])
for _, place in ipairs(places) do
  local block, offset = key.remembered_block(ARGV[1], integer(place[1])), place[2]
  local size = record_size(block, offset)
  records[#records + 1] = size and call('GETRANGE', block, integer(offset), integer(offset + size - 1)) or ''
  room = room - (size or 0)
  if room < 0 then return nil end
end
return records
