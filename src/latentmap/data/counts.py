"""Moved to latentmap.stats.counts."""

from latentmap.stats.counts import (
    DepthWarning,
    at_usual_depth,
    depth_slopes,
    depth_warnings,
    log_scaled,
    totals,
    usual_total,
)

__all__ = ["DepthWarning", "at_usual_depth", "depth_slopes", "depth_warnings", "log_scaled", "totals", "usual_total"]
