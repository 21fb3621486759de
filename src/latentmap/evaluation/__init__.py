"""Scores, baselines and diagnostics, on plain arrays."""
