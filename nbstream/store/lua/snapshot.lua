-- Everything that `stats` reports, as of one moment.
-- Arguments: model, generation.
-- Result: {counters by name, the slowest group, labels, outcomes, audits}.
-- uses: results

local model, generation = unpack(ARGV)
local state, activity = key.state(generation), key.activity(model)
local slowest, newest, group = results_span(model)
return {
  {
    'feedback', hash_number(state, 'feedback'), 'agreed', hash_number(state, 'agreed'),
    'outcomes_dropped', hash_number(state, 'outcomes_dropped'),
    'learned', hash_number(activity, 'learned'), 'classified', hash_number(activity, 'classified'),
    'queued', hash_number(activity, 'queued') + call('LLEN', key.inbox(model)),
    'failed', call('HLEN', key.failed(model)), 'unread', newest - slowest,
    'remembered', hash_number(activity, 'remembered'), 'workers', live_workers(),
    'rebuilding', call('EXISTS', key.rebuild(model)),
  },
  group,
  call('HGETALL', key.labels(generation)),
  call('ZRANGE', key.outcomes(generation), 0, -1),
  call('ZRANGE', key.audits(generation), 0, -1),
}
