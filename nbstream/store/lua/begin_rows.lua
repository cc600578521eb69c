-- Note that a worker starts on the rows of a batch's step, so that its death would be their doing.
-- Arguments: batch, step.

if call('HGET', key.batch(ARGV[1]), 'step') == ARGV[2] then
  call('HSET', key.batch(ARGV[1]), 'working_on', ARGV[2])
end
