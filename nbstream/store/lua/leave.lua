-- Strike a worker off at once, and put back its batches.
-- Arguments: worker, 1 if it died.
-- uses: queueing

bury(ARGV[1], ARGV[2] == '1')
