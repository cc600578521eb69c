-- Hold a model's commits back for a while, or let them go.
-- Arguments: model, the holder's token, 1 to hold or 0 to let go.
-- Result: 0 if someone else holds them.
-- uses: waking

local name, token = key.pause(ARGV[1]), ARGV[2]
if (call('GET', name) or token) ~= token then return 0 end
if ARGV[3] == '1' then
  call('SET', name, token, 'EX', PAUSE_SECONDS)
else
  call('DEL', name)
  wake_for_waiting()
end
return 1
