"""Rows, labels, settings, reports and errors, which every other part builds on."""
