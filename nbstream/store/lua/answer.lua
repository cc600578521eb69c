-- Write one step of a classify batch: its predictions, and the texts remembered for a later label.
-- Arguments: a writes.Step, the predictions, a writes.ToRemember, and then the payloads of its blocks.
-- Result: 'done', or 'stale' if this is not the batch's next step.
-- uses: queueing, results, remembering, reviewing, tallying

local step, wanted = cmsgpack.unpack(ARGV[1]), cmsgpack.unpack(ARGV[3])
if not is_next(step) then return 'stale' end
local model, awaited, unlisted = unpack(call('HMGET', key.batch(step.batch), 'model', 'awaited', 'unlisted'))
local activity, expires = key.activity(model), now() + wanted.seconds

local function add_to_review(list, picks, limit)
  if #picks == 0 then return end
  local scored, expiring, entries = {}, {}, {}
  for i, pick in ipairs(picks) do
    scored[2 * i - 1], scored[2 * i] = pick.priority, pick.id
    expiring[2 * i - 1], expiring[2 * i] = expires, pick.id
    entries[2 * i - 1], entries[2 * i] = pick.id, pick.entry
  end
  call_each('ZADD', list, scored)
  call_each('ZADD', key.review_expiry(model), expiring)
  call_each('HSET', key.review(model), entries)
  leave_review(model, call('ZRANGE', list, 0, -limit - 1))
end

if #wanted.new.blocks > 0 then
  local added = remember(model, wanted.new, 4, function() return expires end)
  leave_review_before(model, wanted.replacing, wanted.new.blocks[1].first)
  call('ZADD', key.traffic(model), integer(wanted.new.blocks[#wanted.new.blocks].last), wanted.traffic)
  expire_remembered(model, wanted.cap, added)
end
add_to_review(key.review_unsure(model), wanted.unsure, REVIEW_UNSURE)
add_to_review(key.review_audit(model), wanted.audit, REVIEW_AUDIT)
if #wanted.new.blocks + #wanted.unsure + #wanted.audit > 0 then expire_by(model, expires) end
if step.rows > 0 then note_erasure(expires) end -- The file holds the batch, kept or not.

add_tallies(model, wanted.tallies)
if awaited == '0' and not unlisted and step.rows > 0 then
  local newest = call('HINCRBY', activity, 'results', step.rows)
  call('XADD', key.results(model), integer(newest), 'predictions', ARGV[2])
  call('HSET', activity, 'result_bytes', math.ceil(#ARGV[2] / step.rows))
  trim_results(model, most_results(model))
end
call('HINCRBY', activity, 'classified', step.rows)
record_step(model, step, ARGV[2])
return 'done'
