-- Create a model unless it exists.
-- Arguments: model, a new generation, its record.
-- Result: the model's generation, which is the new one if it was created.

local model, generation, record = unpack(ARGV)
if call('HSETNX', key.models(), model, generation) == 1 then
  call('HSET', key.state(generation), 'record', record, 'tip', generation)
end
return call('HGET', key.models(), model)
