"""Counts to probabilities, and the metrics that judge them. Pure: nothing here knows of Redis."""
