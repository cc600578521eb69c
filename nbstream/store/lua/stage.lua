-- Store some of an import's texts, except those whose id has been learned or forgotten since it began.
-- Arguments: model, the new generation, then an id and a ledger entry for each text; with none, the
-- import has been sent, and the workers take over.
-- Result: 0 if the import has been given up.
-- uses: queueing

local model, rebuild = ARGV[1], key.rebuild(ARGV[1])
if call('HGET', rebuild, 'generation') ~= ARGV[2] then return 0 end
if #ARGV == 2 then
  if call('HDEL', rebuild, 'deadline') == 1 then continue_rebuild(model) end
  return 1
end
local fresh = {}
for i = 3, #ARGV, 2 do
  if call('SISMEMBER', key.rebuild_changed(model), ARGV[i]) == 0 then
    fresh[#fresh + 1] = ARGV[i]
    fresh[#fresh + 1] = ARGV[i + 1]
  end
end
call_each('HSET', key.rebuild_staged(model), fresh)
call('HSET', rebuild, 'deadline', now() + STAGING_SECONDS)
return 1
