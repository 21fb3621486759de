"""The neural learner for images."""
