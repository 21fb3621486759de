"""The command that drafts a study from a screen."""

from pathlib import Path

import latentmap as lm


def discover(data: Path, by: str = "", control: str = "") -> None:
    """Draft a study from one file with a column of conditions.

    Example: latentmap discover screen.h5ad --by knockout --control non-targeting
    """
    print(lm.discover(data, by=by, control=control))
