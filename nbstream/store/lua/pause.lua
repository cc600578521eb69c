-- Hold a model's commits back for a while, or let them go.
-- Arguments: model, the holder's token, milliseconds (0 to let go).
-- Result: 0 if someone else holds them.

local name, token = key.pause(ARGV[1]), ARGV[2]
if (call('GET', name) or token) ~= token then return 0 end
if ARGV[3] == '0' then call('DEL', name) else call('SET', name, token, 'PX', ARGV[3]) end
return 1
