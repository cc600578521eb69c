-- The traffic records that overlap a range of row numbers or, if they are many, an even sample.
-- Arguments: model, the first and the last row number, the most records to give.
-- Result: {how many records overlap, the records}.

local traffic, most = key.traffic(ARGV[1]), tonumber(ARGV[4])
-- A record's score is its last row number, so the first one past the range may still begin in it.
local first = call('ZCOUNT', traffic, '-inf', '(' .. ARGV[2])
local last = math.min(call('ZCOUNT', traffic, '-inf', '(' .. ARGV[3]), call('ZCARD', traffic) - 1)
local size, records = last - first + 1, {}
if size <= most then return {size, call('ZRANGE', traffic, first, last)} end
for i = 1, most do
  local rank = first + math.floor((i - 1) * size / most)
  records[i] = call('ZRANGE', traffic, rank, rank)[1]
end
return {size, records}
