-- HMGET for thousands of fields, most of them missing: far less for the client to encode and parse.
-- Arguments: a hash, its fields as one MessagePack list, the most bytes to give for more than one field.
-- Result: the fields that exist and their values, as a flat list, or nil if those are too large.

local fields, found, room = cmsgpack.unpack(ARGV[2]), {}, tonumber(ARGV[3])
if call('EXISTS', ARGV[1]) == 0 then return found end
local first = 1
while first <= #fields do
  local last = math.min(first + math.min(first, CHUNK - 1), #fields) -- a few first, in case they are large
  local values = call('HMGET', ARGV[1], unpack(fields, first, last))
  for i = 1, #values do
    if values[i] then
      found[#found + 1] = fields[first + i - 1]
      found[#found + 1] = values[i]
      room = room - #values[i]
    end
  end
  if room < 0 and #fields > 1 then return nil end
  first = last + 1
end
return found
