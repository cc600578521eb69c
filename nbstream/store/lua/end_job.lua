-- A worker's job ends. Put back what it holds, and pass on a call that it will not answer.
-- Arguments: worker, 1 if it may be leaving batches that wait, 1 if it failed.
-- uses: queueing

local worker = ARGV[1]
stop_listening(worker)
for _, queue in ipairs(QUEUES) do end_lease(worker .. ' ' .. queue, ARGV[3] == '1') end
if call('DEL', key.bell(worker)) == 1 or ARGV[2] == '1' then wake_for_waiting() end
