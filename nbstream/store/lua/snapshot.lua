-- Everything that `stats` reports, as of one moment.
-- Arguments: model, generation.
-- Result: {counters by name, activity, labels, holdout outcomes, history}.
-- uses: results

local model, generation = unpack(ARGV)
local state = key.state(generation)
local slowest, newest = results_span(model)
local used, limit = memory()
return {
  {
    'feedback', hash_number(state, 'feedback'), 'agreed', hash_number(state, 'agreed'),
    'failed', call('HLEN', key.failed(model)), 'unread', newest - slowest,
    'remembered', call('HLEN', key.remembered(model)), 'inbox', call('LLEN', key.inbox(model)),
    'workers', live_workers(), 'used', used, 'limit', limit,
  },
  call('HGETALL', key.activity(model)),
  call('HGETALL', key.labels(generation)),
  call('LRANGE', key.holdout(generation), 0, -1),
  call('LRANGE', key.history(generation), 0, -1),
}
