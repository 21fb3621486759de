"""A model's results as files."""

from latentmap.learning.exporting.images import editing_sheet

__all__ = ["editing_sheet"]
