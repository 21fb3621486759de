"""`predict_file`: what interventions would do together, beside the guess that their effects add."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentmap import files, outputs
from latentmap.data import writing
from latentmap.data.table import Table
from latentmap.display import Printable
from latentmap.errors import LatentmapError
from latentmap.learning import generating
from latentmap.learning.exporting.tables import guarded
from latentmap.learning.model import Model, as_model, names_of, parts_of


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Printable):
    """What `predict` found.

    Attributes:
        datasets: Those whose interventions act together.
        values: A row for each feature, the most changed first, and none for images. The column `predicted` is always
            there. `reference`, without interventions, and `additive` are there if the fit can tell them.
    """

    datasets: tuple[str, ...]
    values: pd.DataFrame

    def to_json(self) -> dict[str, Any]:
        """What `predict --json` prints."""
        columns = {name: self.values[name].to_dict() for name in self.values}
        return {"datasets": self.datasets} | dict.fromkeys(("predicted", "additive", "reference")) | columns


def predict_file(
    model: Model | files.PathLike, out: files.PathLike, *, datasets: str | Sequence[str], force: bool = False
) -> Prediction:
    """Write what `Model.predict` gives, as a table of one row or as an image.

    Args:
        model: A model, or its folder.
        out: The file.
        datasets: Those whose interventions act together.
        force: Replace earlier output.
    """
    model, names = as_model(model), names_of(datasets)
    parts = parts_of(model)
    if parts.has_images:
        path = outputs.require_file(out, force=force, reads=model.reads, suffixes=[".png", ".npy", ".npz"])
        write = writing.write_array if writing.is_array_name(path) else writing.write_image
        write(path, np.atleast_3d(model.predict(names)))
        return Prediction(tuple(names), pd.DataFrame())
    path = guarded(out, force, model.reads, may_be_anndata=False)
    values = model.predict(names).to_frame("predicted")
    writing.write_table(path, Table.of_array(values.T.to_numpy(), str(path), values.index))
    with suppress(LatentmapError):  # a study need not have a dataset without interventions
        values["reference"] = generating.unperturbed(parts, names[0])
        values["additive"] = generating.additive_guess(parts, names)
    if "reference" in values:
        changes = ((values["predicted"] - values["reference"]).abs() / generating.feature_spreads(parts)).fillna(0)
        values = values.iloc[np.argsort(-changes.to_numpy(), kind="stable")]
    return Prediction(tuple(names), values)
