-- Give a model the generation that an import built under a hidden name.
-- Arguments: model, the hidden name, its generation, 1 to replace a model that holds texts.
-- Result: 'done', 'occupied', or 'gone' if the hidden model was dropped.
-- uses: queueing, generations

local model, staging, generation, overwrite = unpack(ARGV)
local old = call('HGET', key.models(), model)
if old == generation then return 'done' end
if call('HGET', key.models(), staging) ~= generation then return 'gone' end
if old and overwrite == '0' and call('EXISTS', key.ledger(old)) == 1 then return 'occupied' end
if old then delete_generation(old) end
delete_name(staging)
call('HSET', key.models(), model, generation)
return 'done'
