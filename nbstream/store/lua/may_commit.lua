-- Ask whether `commit` would accept a step. A transaction cannot stop halfway, so it asks first.
-- Arguments: a writes.CommitPrecondition.
-- Result: 'go', 'paused' or 'stale'.
-- uses: committing

return may_commit(cmsgpack.unpack(ARGV[1]))
