"""The picture of a drafted study."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from latentmap.reporting.diagram import selection_diagram

if TYPE_CHECKING:
    from latentmap.discovery.draft import Draft


def draft(found: Draft) -> Figure:
    """The drafted graph."""
    return selection_diagram(found.study)
