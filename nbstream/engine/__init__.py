"""Learn a batch, classify a batch, keep the replica. Nothing here knows of RQ."""
