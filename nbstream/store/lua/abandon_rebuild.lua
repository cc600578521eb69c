-- Give a rebuild up, and delete what it has made. The model stays as it is.
-- Arguments: model, the new generation, why.
-- uses: generations

if call('HGET', key.rebuild(ARGV[1]), 'generation') == ARGV[2] then abandon_rebuild(ARGV[1], ARGV[3]) end
