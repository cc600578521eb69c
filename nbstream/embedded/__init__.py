"""The embedded server: a private Redis that runs while it is needed.

A detached keeper process owns the server and a worker. Each client holds a shared file lock; when
the last has gone, the keeper finishes the queued work and stops.
"""
