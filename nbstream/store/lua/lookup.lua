-- HMGET for thousands of fields, most of them missing: far less for the client to encode and parse.
-- Arguments: a hash, its fields as one MessagePack list.
-- Result: the fields that exist and their values, as a flat list.

local fields, found = cmsgpack.unpack(ARGV[2]), {}
if call('EXISTS', ARGV[1]) == 0 then return found end
for first = 1, #fields, CHUNK do
  local values = call('HMGET', ARGV[1], unpack(fields, first, math.min(first + CHUNK - 1, #fields)))
  for i = 1, #values do
    if values[i] then
      found[#found + 1] = fields[first + i - 1]
      found[#found + 1] = values[i]
    end
  end
end
return found
