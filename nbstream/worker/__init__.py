"""Worker processes: the RQ worker, its chores and its supervisor."""
