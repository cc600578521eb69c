-- Remembered texts, whose layout `remembered.py` describes.
-- The list of blocks holds {when it expires, a writes.Block, its side of the index}, oldest first.
-- The index has two sides. New blocks go to one, and the other is deleted whole once its blocks have expired.

-- Nil if the record is erased or its block is gone.
local function record_size(block, offset)
  local head = call('GETRANGE', block, integer(offset), integer(offset + 11))
  if #head == 0 then return nil end
  local size, number = struct.unpack('<I4i8', head)
  return number ~= 0 and size or nil
end

local function texts_left(block)
  local head = call('GETRANGE', block, 0, 3)
  return #head > 0 and struct.unpack('<I4', head) or 0
end

-- `new` is a writes.NewBlocks, whose payloads are the arguments from `at` on. `expiry_of` gives each block's time.
-- Give the bytes added.
local function remember(model, new, at, expiry_of)
  local activity, listed, texts, bytes = key.activity(model), {}, 0, 0
  local side = hash_number(activity, 'index_side')
  for i, block in ipairs(new.blocks) do
    call('SET', key.remembered_block(model, integer(block.first)), ARGV[at])
    listed[i] = cmsgpack.pack({expiry_of(i), block, side})
    texts, bytes, at = texts + struct.unpack('<I4', ARGV[at]), bytes + block.size, at + 1
  end
  for i, bucket in ipairs(new.buckets) do
    call('APPEND', key.remembered_index(model, integer(side + bucket)), ARGV[at + i - 1])
  end
  call_each('RPUSH', key.remembered_blocks(model), listed)
  call('HINCRBY', activity, 'remembered', texts)
  call('HINCRBY', activity, 'remembered_size', bytes)
  return bytes
end

-- `places` holds a block and an offset for each record.
local function erase_remembered(model, places)
  local erased, total = {}, 0
  for _, place in ipairs(places) do
    local block, offset = key.remembered_block(model, integer(place[1])), place[2]
    local size = record_size(block, offset)
    if size then
      call('SETRANGE', block, integer(offset + 4), string.rep('\0', size - 4))
      erased[block], total = (erased[block] or 0) + 1, total + 1
    end
  end
  for block, count in pairs(erased) do
    local left = texts_left(block) - count
    if left > 0 then call('SETRANGE', block, 0, struct.pack('<I4', left)) else call('DEL', block) end
  end
  if total > 0 then call('HINCRBY', key.activity(model), 'remembered', -total) end
end

local function delete_index(model, side)
  local names = {}
  for bucket = 1, INDEX_BUCKETS do names[bucket] = key.remembered_index(model, integer(side + bucket - 1)) end
  call('UNLINK', unpack(names))
end

-- The fields of the oldest block's entry, or nothing.
local function oldest_block(model)
  local entry = call('LINDEX', key.remembered_blocks(model), 0)
  if entry then return unpack(cmsgpack.unpack(entry)) end
end

local function drop_oldest_block(model)
  local _, block, side = unpack(cmsgpack.unpack(call('LPOP', key.remembered_blocks(model))))
  local name, activity = key.remembered_block(model, integer(block.first)), key.activity(model)
  call('HINCRBY', activity, 'remembered', 0 - texts_left(name))
  call('HINCRBY', activity, 'remembered_size', 0 - block.size)
  call('UNLINK', name)
  call('ZREMRANGEBYSCORE', key.traffic(model), 0, integer(block.last))
  local _, _, next_side = oldest_block(model)
  if next_side ~= side then delete_index(model, side) end
  -- New blocks go to the side that the oldest is not on, so that its side comes to an end.
  call('HSET', activity, 'index_side', INDEX_BUCKETS - (next_side or 0))
  note_erasure(0)
  return block.size
end

-- Drop the oldest blocks while they have expired or the total is over `cap` bytes. Give the time at
-- which the next expires. A rebuild can have set an earlier time for the rows up to some number.
-- One call drops 100 blocks at most, or as many more as make up for the `added` bytes.
local function expire_remembered(model, cap, added)
  local dropped, freed = 0, 0
  while dropped < 100 or freed < added do
    local expires, block = oldest_block(model)
    if not block then return math.huge end
    local held, through, by =
      unpack(call('HMGET', key.activity(model), 'remembered_size', 'shortened_through', 'shortened_to'))
    if through and block.last <= tonumber(through) then expires = math.min(expires, tonumber(by)) end
    if expires > now() and tonumber(held) <= cap then return expires end
    dropped, freed = dropped + 1, freed + drop_oldest_block(model)
  end
  return 0
end

local function delete_remembered(model)
  for _, entry in ipairs(call('LRANGE', key.remembered_blocks(model), 0, -1)) do
    call('UNLINK', key.remembered_block(model, integer(cmsgpack.unpack(entry)[2].first)))
  end
  delete_index(model, 0)
  delete_index(model, INDEX_BUCKETS)
end
