-- Ask whether `commit` would accept a step. A transaction cannot stop halfway, so it asks first.
-- Arguments: a wire.Basis.
-- Result: 'go', 'paused' or 'stale'.
-- uses: queueing, committing

return may_commit(cmsgpack.unpack(ARGV[1]))
