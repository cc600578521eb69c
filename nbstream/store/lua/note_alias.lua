-- Note another name for an id. When the hash is full it becomes the older one, so both stay bounded.
-- Arguments: model, alias, id.

local aliases = key.aliases(ARGV[1])
if call('HLEN', aliases) >= ALIASES_KEPT then
  call('UNLINK', key.older_aliases(ARGV[1]))
  call('RENAME', aliases, key.older_aliases(ARGV[1]))
end
call('HSET', aliases, ARGV[2], ARGV[3])
