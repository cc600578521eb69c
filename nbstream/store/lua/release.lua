-- Put a worker's batch back in its lane.
-- Arguments: worker, lane.
-- uses: queueing

end_lease(ARGV[1] .. ' ' .. ARGV[2], false)
