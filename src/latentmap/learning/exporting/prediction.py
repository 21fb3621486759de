"""`predict_file`: what interventions would do together, with intervals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from latentmap import files, outputs
from latentmap.data import writing
from latentmap.data.table import Table
from latentmap.errors import LatentmapError, Place
from latentmap.learning.exporting.tables import guarded
from latentmap.learning.model import Model, as_model, names_of, parts_of
from latentmap.learning.predicting import Prediction


def predict_file(
    model: Model | files.PathLike,
    out: files.PathLike,
    *,
    datasets: str | Sequence[str],
    force: bool = False,
    dose: float | None = None,
    domain: str | None = None,
    intervals: files.PathLike | None = None,
) -> Prediction:
    """Write what `Model.predict` gives, as a table of one row or as an image.

    Args:
        model: A model, or its folder.
        out: The file.
        datasets: The datasets or conditions that act together.
        force: Replace earlier output.
        dose: As in `Model.predict`.
        domain: As in `Model.predict`.
        intervals: A table for each feature's `change`, and its 95% limits `low` and `high`.
    """
    model, names = as_model(model), names_of(datasets)
    if parts_of(model).has_images and intervals is None:
        path = outputs.require_file(out, force=force, reads=model.reads, suffixes=[".png", ".npy", ".npz"])
        write = writing.write_array if writing.is_array_name(path) else writing.write_image
        write(path, np.atleast_3d(model.predict(names, dose=dose, domain=domain)))
        return Prediction(tuple(names), pd.DataFrame())
    path = guarded(out, force, model.reads, may_be_anndata=False)
    second = guarded(intervals, force, model.reads, may_be_anndata=False) if intervals else None
    if second and second.resolve() == path.resolve():
        raise LatentmapError("the prediction and its intervals would be one file", "name two", Place(str(path)))
    found = model.prediction(names, dose=dose, domain=domain)
    values = found.in_order
    if second:
        if "change" not in values:
            cause = "this model kept no measured changes against a reference, so it has no intervals"
            raise LatentmapError(cause, "leave them out; or fit again, with a dataset without interventions")
        limits = values[["change", "low", "high"]].reset_index(drop=writing.is_array_name(second))
        writing.write_table(second, Table.of_frame(limits, str(second)))
    writing.write_table(path, Table.of_array(values[["predicted"]].T.to_numpy(), str(path), values.index))
    return found
