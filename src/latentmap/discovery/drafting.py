"""Drafts a study from a screen."""

from __future__ import annotations

from typing import Any

from latentmap.discovery.draft import Draft
from latentmap.errors import LatentmapError


def discover(data: Any, *, by: str, control: str) -> Draft:
    """Draft a study from one table with a column of conditions."""
    raise LatentmapError("studies cannot be drafted yet", "write the study file by hand")
