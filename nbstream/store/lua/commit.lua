-- Write one step of a learn batch: ledger, counts, totals, holdout outcomes and change log.
-- Arguments: a writes.Step, the reply, a writes.CommitPrecondition, a writes.Bookkeeping, the ids that the step settles, then
-- any commands, each after the number of its parts, unless a transaction has just run those.
-- Result: 'done', or why not: see `may_commit`.
-- uses: committing, remembering, reviewing

local step, expected, books = cmsgpack.unpack(ARGV[1]), cmsgpack.unpack(ARGV[3]), cmsgpack.unpack(ARGV[4])
local verdict = may_commit(expected)
if verdict ~= 'go' then return verdict end
local generation, model = expected.generation, call('HGET', key.batch(step.batch), 'model')
local state = key.state(generation)

-- Lua cannot roll back, so this script reads and sums everything before its first write.

-- Redis formats a number far more slowly than this table finds it.
local digits = setmetatable({}, {__index = function(known, number)
  known[number] = integer(number)
  return known[number]
end})

local prints, copied, copies, uncopied = books.fingerprints, {}, {}, {}
for first = 1, #prints, CHUNK do
  local size, last = #copies, math.min(first + CHUNK - 1, #prints)
  local old = call('HMGET', key.copies(generation), unpack(prints, first, last))
  for i = first, last do
    local count, before = books.copies[i], old[i - first + 1]
    if before then count, copied[prints[i]] = count + before, true end
    if count > 0 then
      copies[size + 1], copies[size + 2], size = prints[i], digits[count], size + 2
    else
      uncopied[#uncopied + 1] = prints[i]
    end
  end
end

local labels = {}
for label, change in pairs(books.labels) do
  local old = call('HGET', key.labels(generation), label)
  labels[label] = old and cjson.decode(old)
    or {name = change.name, since = change.since, rows = 0, texts = 0, words = 0}
  if change.since > 0 then labels[label].since = math.min(labels[label].since or 0, change.since) end
  for _, total in ipairs({'rows', 'texts', 'words'}) do
    labels[label][total] = labels[label][total] + change[total]
  end
end

local function write_model()
  local at = 6
  while ARGV[at] do
    call_each(ARGV[at + 1], ARGV[at + 2], ARGV, at + 3, at + ARGV[at])
    at = at + ARGV[at] + 1
  end
  call_each('HSET', key.copies(generation), copies)
  call_each('HDEL', key.copies(generation), uncopied)
  for label, totals in pairs(labels) do
    if totals.rows > 0 then
      call('HSET', key.labels(generation), label, cjson.encode(totals))
    else
      call('HDEL', key.labels(generation), label)
      call('UNLINK', key.counts(generation, label))
    end
  end
  call_each('HSET', state, books.state)
  if call('EXISTS', key.log(generation)) == 1 then call('SADD', key.unread_logs(), generation) end
  for counter, change in pairs(books.counters) do call('HINCRBY', state, counter, change) end
end

-- An outcome counts only if the model held no copy of its text.
local function write_outcomes()
  local outcomes, audits, new = key.outcomes(generation), key.audits(generation), {}
  for _, number in ipairs(books.retracted) do
    if call('ZREMRANGEBYSCORE', outcomes, integer(number), integer(number)) == 0 then
      call('ZREMRANGEBYSCORE', audits, integer(number), integer(number))
    end
  end
  for _, outcome in ipairs(books.outcomes) do
    if not copied[outcome.fingerprint] then
      if outcome.is_audit then
        call('ZADD', audits, integer(outcome.number), outcome.encoded)
      else
        new[#new + 1] = integer(outcome.number)
        new[#new + 1] = outcome.encoded
      end
    end
  end
  if #new == 0 then return end
  call_each('ZADD', outcomes, new)
  local dropped = call('ZREMRANGEBYRANK', outcomes, 0, -books.outcomes_kept - 1)
  call('HINCRBY', state, 'outcomes_dropped', dropped)
end

-- A row that went through supersedes an older one with its id that failed.
local function settle()
  if books.erases then note_erasure(0) end
  if call('EXISTS', key.failed(model)) == 0 then return end
  for _, id in ipairs(cmsgpack.unpack(ARGV[5])) do
    call('HDEL', key.failed(model), 'learn:' .. id, 'label:' .. id)
  end
  for _, id in ipairs(books.forgotten) do call('HDEL', key.failed(model), 'classify:' .. id) end
end

local function tell_rebuild(ids)
  call_each('SADD', key.rebuild_behind(model), ids)
  call_each('SADD', key.rebuild_changed(model), ids)
  call_each('HDEL', key.rebuild_staged(model), ids)
end

write_model()
write_outcomes()
if call('EXISTS', key.rebuild(model)) == 1 then tell_rebuild(cmsgpack.unpack(ARGV[5])) end
-- A text that got its label, or was forgotten, waits no longer. One that was classified since then does.
erase_remembered(model, books.no_longer_remembered)
leave_review_before(model, books.answered, hash_number(key.batch(step.batch), 'number'))
settle()
call('HINCRBY', key.activity(model), 'learned', step.rows)
record_step(model, step, ARGV[2])
return 'done'
