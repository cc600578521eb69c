-- Number a batch, store its rows and enqueue its job. Sending it again changes nothing.
-- Arguments: model, a wire.Header, the rows.
-- Result: {'accepted', live workers, 0}, {'missing', 0, 0} for no such model, or the pressure.
-- uses: queueing, results, pressure

local model, header = ARGV[1], cmsgpack.unpack(ARGV[2])
if call('EXISTS', key.batch_receipt(header.id), key.batch(header.id)) == 0 then
  if call('HEXISTS', key.models(), model) == 0 then return {'missing', 0, 0} end
  local refusal = not header.urgent and pressure(model, header.lane, header.awaited)
  if refusal then return refusal end
  call('SET', key.batch_receipt(header.id), 1, 'EX', RECEIPT_SECONDS)
  open_batch(model, header, ARGV[3])
end
return {'accepted', live_workers(), 0}
