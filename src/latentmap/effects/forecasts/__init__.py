"""Predictions of what was not run, from the measured changes of what was: pairs, doses and other domains."""
