"""Moved to latentmap.stats.factor_analysis."""

from latentmap.stats.factor_analysis import QUIETEST, Factors, factor_analysis, noise_edge

__all__ = ["QUIETEST", "Factors", "factor_analysis", "noise_edge"]
