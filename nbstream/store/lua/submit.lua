-- Number a batch, store its rows and enqueue its job. Sending it again changes nothing.
-- Arguments: model, a wire.Header, the rows, or '' if they have been stored under their key.
-- Result: {'accepted', live workers, 0}, {'missing', 0, 0} for no such model, the pressure, or nil
-- if the rows that were stored are gone.
-- uses: queueing, results, pressure

local model, header = ARGV[1], cmsgpack.unpack(ARGV[2])
if call('EXISTS', key.batch_receipt(header.id), key.batch(header.id)) == 0 then
  local refusal = call('HEXISTS', key.models(), model) == 0 and {'missing', 0, 0}
    or not header.urgent and pressure(model, header.lane, header.awaited)
  if refusal then
    call('DEL', key.batch_rows(header.id))
    return refusal
  end
  if ARGV[3] == '' and call('EXISTS', key.batch_rows(header.id)) == 0 then return nil end
  call('SET', key.batch_receipt(header.id), 1, 'EX', RECEIPT_SECONDS)
  open_batch(model, header, ARGV[3])
end
return {'accepted', live_workers(), 0}
