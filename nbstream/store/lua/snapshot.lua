-- Everything that `stats` reports, as of one moment.
-- Arguments: model, generation.
-- Result: {counters by name, activity, labels, outcomes, audits}.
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
    'outcomes_dropped', hash_number(state, 'outcomes_dropped'),
    'workers', live_workers(), 'used', used, 'limit', limit,
  },
  call('HGETALL', key.activity(model)),
  call('HGETALL', key.labels(generation)),
  call('ZRANGE', key.outcomes(generation), 0, -1),
  call('ZRANGE', key.audits(generation), 0, -1),
}
