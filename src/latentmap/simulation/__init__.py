"""Synthetic data: random models of a study, and ColorMNISTBar."""
