"""Moved to latentmap.stats.covariates."""

from latentmap.stats.covariates import MOST_LEVELS, Regressor, coded, described, design_matrix

__all__ = ["MOST_LEVELS", "Regressor", "coded", "described", "design_matrix"]
