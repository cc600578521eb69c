"""The Python API: rows to batches to results, and backups and statistics."""
