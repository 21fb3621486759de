"""A drafted study, with the evidence for each of its parts."""

from __future__ import annotations

from dataclasses import dataclass

from latentmap.display import Printable
from latentmap.study import Study


@dataclass(frozen=True, repr=False)
class Draft(Printable):
    """What `discover` found."""

    study: Study
