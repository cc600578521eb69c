-- What a waiting caller needs to know.
-- Arguments: batch.
-- Result: {1 if the batch is open or answered, live workers, steps done by all workers, 1 if a worker
-- is compiling}.

return {
  math.min(1, call('EXISTS', key.batch(ARGV[1]), key.batch_reply(ARGV[1]))),
  live_workers(),
  hash_number(key.totals(), 'steps'),
  call('EXISTS', key.compiling()),
}
