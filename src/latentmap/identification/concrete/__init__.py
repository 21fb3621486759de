"""Counterexamples in numbers. This is the only part of identification that needs numpy."""
