-- Put a worker's batch back in its queue.
-- Arguments: worker, queue, then perhaps its model and why this worker cannot serve that.
-- uses: queueing

if ARGV[3] then call('SET', key.refusal(ARGV[3]), ARGV[4], 'EX', 30) end
end_lease(ARGV[1] .. ' ' .. ARGV[2], false)
