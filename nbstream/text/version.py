"""Raise this when any text would give other features or another fingerprint. Models then rebuild."""

TOKENISER_VERSION = 2
