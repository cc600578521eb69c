-- Write one step of a learn batch: ledger, counts, totals, holdout outcomes and change log.
-- Arguments: a wire.Step, the reply, a wire.Commit, the ids that the step settles, then any number
-- of (label, names, changes), where the label '' stands for the fingerprints.
-- Result: 'done', 'paused', or 'stale' if this is not the next step of the model's next batch.
-- uses: queueing, remembering

local step, commit = cmsgpack.unpack(ARGV[1]), cmsgpack.unpack(ARGV[3])
local generation = commit.generation
local state = key.state(generation)
local model = call('HGET', key.batch(step.batch), 'model')
if not is_next(step) or call('HGET', key.models(), model) ~= generation
  or call('ZRANK', key.open_batches(model, 'learn'), step.batch) ~= 0 then
  return 'stale'
end
if call('EXISTS', key.pause(model)) == 1 then return 'paused' end

-- Lua cannot roll back, so everything is read and summed before the first write.

-- Redis formats a number far more slowly than this table finds it.
local digits = setmetatable({}, {__index = function(known, number)
  known[number] = integer(number)
  return known[number]
end})

local function sum_counts(name, fields, counts)
  local old, kept, emptied, size = call('HMGET', name, unpack(fields)), {}, {}, 0
  for i = 1, #fields do
    local count = counts[i]
    if old[i] then count = count + old[i] end
    if count > 0 then
      kept[size + 1], kept[size + 2], size = fields[i], digits[count], size + 2
    else
      count, emptied[#emptied + 1] = 0, fields[i]
    end
    counts[i] = count
  end
  return {name = name, kept = kept, emptied = emptied}
end

local writes, changes = {}, {}
for i = 5, #ARGV, 3 do
  local label, counts = ARGV[i], cmsgpack.unpack(ARGV[i + 2])
  local name = label == '' and key.copies(generation) or key.counts(generation, label)
  writes[#writes + 1] = sum_counts(name, cmsgpack.unpack(ARGV[i + 1]), counts)
  if label ~= '' then -- the log carries absolute counts, so replaying it is idempotent
    changes[#changes + 1] = '\147' .. cmsgpack.pack(label) .. ARGV[i + 1] .. cmsgpack.pack(counts)
  end
end

local labels = {}
for label, change in pairs(commit.labels) do
  local old = call('HGET', key.labels(generation), label)
  labels[label] = old and cjson.decode(old) or {name = change.name, rows = 0, texts = 0, words = 0}
  for _, total in ipairs({'rows', 'texts', 'words'}) do
    labels[label][total] = labels[label][total] + change[total]
  end
end

local function write_model()
  for _, write in ipairs(writes) do
    if #write.kept > 0 then call('HSET', write.name, unpack(write.kept)) end
    call_each('HDEL', write.name, write.emptied)
  end
  for label, totals in pairs(labels) do
    if totals.rows > 0 then
      call('HSET', key.labels(generation), label, cjson.encode(totals))
    else
      call('HDEL', key.labels(generation), label)
      call('UNLINK', key.counts(generation, label))
    end
  end
  call_each('HSET', key.ledger(generation), commit.ledger)
  call_each('HDEL', key.ledger(generation), commit.removed)
  call_each('ZADD', key.recent(generation), commit.recent)
  call_each('ZREM', key.recent(generation), commit.removed)
  call_each('HSET', state, commit.state)
  for counter, change in pairs(commit.counters) do call('HINCRBY', state, counter, change) end
end

-- Each entry names the one before, so a replica can tell when it has missed any.
local function write_log()
  local entry = '\220' .. struct.pack('>H', #changes) .. table.concat(changes)
  local position = call('HINCRBY', state, 'position', #entry + 100)
  local tip = step.batch .. ':' .. step.number
  if call('EXISTS', key.log_readers(generation)) == 1 then
    call('XADD', key.log(generation), 'MINID', integer(math.max(0, position - LOG_BYTES)),
      integer(position), 'after', call('HGET', state, 'tip'), 'tip', tip, 'changes', entry)
  end
  call('HSET', state, 'tip', tip)
end

local function write_outcomes()
  local scored, correct = hash_number(state, 'scored'), hash_number(state, 'correct')
  for _, outcome in ipairs(commit.outcomes) do
    local actual, predicted = outcome:match('^(.*)\n(.*)$')
    scored, correct = scored + 1, correct + (actual == predicted and 1 or 0)
    if scored % commit.mark_every == 0 then
      call('RPUSH', key.history(generation), string.format('%.3f %d %d', now(), scored, correct))
    end
  end
  call_each('RPUSH', key.holdout(generation), commit.outcomes)
  call('LTRIM', key.holdout(generation), -commit.window, -1)
  call('LTRIM', key.history(generation), -HISTORY_MARKS, -1)
  call('HSET', state, 'scored', scored, 'correct', correct)
end

-- A text that got its label, or was forgotten, waits no longer; one classified since then does.
local function stop_remembering(ids)
  local number, older = hash_number(key.batch(step.batch), 'number'), {}
  for _, id in ipairs(ids) do
    local entry = call('HGET', key.remembered(model), id)
    if not entry or entry_number(entry) < number then older[#older + 1] = id end
  end
  call_each('HDEL', key.remembered(model), older)
  call_each('HDEL', key.superseded(model), ids)
  leave_review(model, older)
end

-- A row that went through supersedes an older one with its id that failed.
local function settle()
  if #commit.forgotten > 0 then call('SET', key.erased(), 1) end
  if call('EXISTS', key.failed(model)) == 0 then return end
  for _, id in ipairs(cmsgpack.unpack(ARGV[4])) do
    call('HDEL', key.failed(model), 'learn:' .. id, 'label:' .. id)
  end
  for _, id in ipairs(commit.forgotten) do call('HDEL', key.failed(model), 'classify:' .. id) end
end

write_model()
if next(labels) or #commit.state > 0 then write_log() end
if #commit.outcomes > 0 then write_outcomes() end
stop_remembering(commit.answered)
settle()
call('HINCRBY', key.activity(model), 'learned', step.rows)
record_step(model, step, ARGV[2])
if call('EXISTS', key.open_batches(model, 'learn')) == 0 then call('UNLINK', key.superseded(model)) end
return 'done'
