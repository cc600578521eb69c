-- Delete a model with all that it holds, if it still has this generation.
-- Arguments: model, generation.
-- uses: queueing, generations

local model, generation = unpack(ARGV)
if call('HGET', key.models(), model) == generation then
  delete_generation(generation)
  delete_name(model)
end
