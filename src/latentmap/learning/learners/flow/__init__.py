"""The learner for noiseless data: a search among normalizing flows."""
