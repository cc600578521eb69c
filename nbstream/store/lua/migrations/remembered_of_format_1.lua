-- Replace the oldest chunks of remembered texts of format 1 with blocks, unless another process has.
-- Arguments: model, the first of the chunks, how many there are, the ids to delete from each of the two
-- old hashes, when each block expires, a writes.NewBlocks, and then its payloads.
-- uses: remembering

local model, prefix = ARGV[1], 'nbstream:model:' .. ARGV[1]
if call('LINDEX', prefix .. ':remembered-order', 0) ~= ARGV[2] then return end
call('LTRIM', prefix .. ':remembered-order', ARGV[3], -1)
for name, ids in pairs(cmsgpack.unpack(ARGV[4])) do call_each('HDEL', name, ids) end
local expiries = cmsgpack.unpack(ARGV[5])
remember(model, cmsgpack.unpack(ARGV[6]), 7, function(place) return expiries[place] end)
expire_by(model, 0)
