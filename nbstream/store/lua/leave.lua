-- Strike a worker off at once, and put back its batches.
-- Arguments: worker, and why it died, if it did.
-- uses: queueing

bury(ARGV[1], ARGV[2] ~= '')
if ARGV[2] ~= '' then call('SET', key.trouble(), ARGV[2], 'EX', 60) end
wake_for_waiting()
