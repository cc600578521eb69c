-- Number a batch, store its rows and wake a worker. Sending it again changes nothing.
-- Arguments: model, a wire.Header, the bytes that Redis uses, its maxmemory, then the rows unless
-- they have been stored under their key.
-- Result: {'accepted', live workers}, {'missing'} for no such model, the pressure, or {'lost'} if the
-- rows that were stored are gone.
-- uses: queueing, pressure

local model, header, rows = ARGV[1], cmsgpack.unpack(ARGV[2]), ARGV[5]
if call('EXISTS', key.batch_receipt(header.id), key.batch(header.id)) == 0 then
  local refusal = call('HEXISTS', key.models(), model) == 0 and {'missing'}
    or not header.urgent and (
      header.queue == 'classify' and not (header.awaited or header.unlisted) and unread_pressure(model)
      or pressure(model, header, tonumber(ARGV[3]), tonumber(ARGV[4])))
  if refusal then
    if call('DEL', key.batch_rows(header.id)) == 1 then note_erasure(0) end
    return refusal
  end
  if not rows and call('EXISTS', key.batch_rows(header.id)) == 0 then return {'lost'} end
  call('SET', key.batch_receipt(header.id), 1, 'EX', RECEIPT_SECONDS)
  open_batch(model, header, rows)
  if header.unlisted then call('HSET', key.batch(header.id), 'unlisted', 1) end
  call_each('HSET', key.bookmarks(model), header.bookmark)
end
return {'accepted', live_workers()}
