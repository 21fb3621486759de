"""Format 3: the tree of format 2, with the summary of the replicates that effects and predictions are made from.

The kinds' names, their settings and the names of their tensors are the format. A kind may be added; none may change.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor

from latentmap.effects import summary
from latentmap.learning.measurement.linear import Scoring
from latentmap.learning.parts import Parts
from latentmap.learning.storage import format_2, tree
from latentmap.study import Study

FORMAT = 3
KINDS: dict[str, type[Any]] = {**format_2.KINDS, **summary.KINDS, "scoring measurement": Scoring}


def written(parts: Parts, study: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    return tree.written(parts, study, KINDS)


def read(model: dict[str, Any], study: Study, tensors: dict[str, Tensor]) -> Parts:
    return tree.read(model, study, tensors, KINDS)
