-- What a waiting caller needs to know. With no worker left to sweep, this also queues a job for the next.
-- Arguments: model, batch.
-- Result: the fields of a batches.Status.
-- uses: queueing

local model, batch = unpack(ARGV)
if live_workers() == 0 then
  bury_the_silent()
  wake_for_waiting()
end
-- A pause outlasts its time if Redis's clock has stepped back.
if call('TTL', key.pause(model)) > PAUSE_SECONDS then call('EXPIRE', key.pause(model), PAUSE_SECONDS) end
return {
  call('EXISTS', key.batch(batch), key.batch_reply(batch)),
  live_workers(),
  call('HLEN', key.leases()),
  hash_number(key.totals(), 'steps'),
  hash_number(key.activity(model), 'deaths'),
  call('EXISTS', key.compiling()),
  call('EXISTS', key.rq_suspended()),
  call('EXISTS', key.pause(model)),
  call('GET', key.refusal(model)) or '',
  call('GET', key.trouble()) or '',
}
