"""Moved to `latentmap.stats.curved`."""

from latentmap.stats.curved import normal_scores, whitened

__all__ = ["normal_scores", "whitened"]
