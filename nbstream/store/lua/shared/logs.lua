-- Drop the entries of a change log that every live replica has read. `asker` counts as alive.
local function trim_log(generation, asker)
  local readers, log = key.log_readers(generation), key.log(generation)
  local slowest, positions = hash_number(key.state(generation), 'position'), call('HGETALL', readers)
  for i = 1, #positions, 2 do
    if positions[i] == asker or is_alive(positions[i]) then
      slowest = math.min(slowest, tonumber(positions[i + 1]))
    else
      call('HDEL', readers, positions[i])
    end
  end
  call('XTRIM', log, 'MINID', integer(slowest + 1))
  if call('XLEN', log) == 0 then
    call('DEL', log)
    call('SREM', key.unread_logs(), generation)
  end
end
