-- Give a model the generation that an import built under a hidden name.
-- Arguments: model, the hidden name, its generation.
-- Result: 1 if the model now has that generation.
-- uses: queueing, generations

local model, staging, generation = unpack(ARGV)
local old = call('HGET', key.models(), model)
if old == generation then return 1 end
if call('HGET', key.models(), staging) ~= generation then return 0 end
if old then delete_generation(old) end
delete_name(staging)
call('HSET', key.models(), model, generation)
return 1
