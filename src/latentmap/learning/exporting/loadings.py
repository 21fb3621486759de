"""What each latent does to the features: the few that it moves most, and all of them as a file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from latentmap import files
from latentmap.data import writing
from latentmap.data.table import Table
from latentmap.display import Printable
from latentmap.errors import LatentmapError
from latentmap.learning.exporting import images
from latentmap.learning.exporting.tables import guarded
from latentmap.learning.model import Model, as_model, parts_of
from latentmap.study import coordinate_names
from latentmap.study.nuisance import nuisance_of


class Loading(NamedTuple):
    """A feature's `change` for one unit of a latent, and the same `relative` to the feature's standard deviation."""

    feature: str
    change: float
    relative: float


@dataclass(frozen=True, repr=False)
class TopFeatures(Printable):
    """What `top_features` gives, in a form that prints. It is empty for images.

    The columns in `nuisance` are those of the block that the learner added. The text leaves them out. If they
    `are_weights`, each `change` is the latent's for one unit of the feature, and `relative` for one standard deviation.
    """

    by_column: dict[str, list[Loading]]
    nuisance: tuple[str, ...] = ()
    are_weights: bool = False

    def to_json(self) -> dict[str, Any]:
        """What `loadings --json` prints."""
        return {"top": {column: [one._asdict() for one in top] for column, top in self.by_column.items()}}


def loadings_file(
    model: Model | files.PathLike, out: files.PathLike, *, top: int = 6, force: bool = False, weights: bool = False
) -> TopFeatures:
    """Write `Model.loadings`, and return the features that each latent moves most.

    Args:
        model: A model, or its folder.
        out: A table, whose first column is `feature`. For images, a .png or an array.
        top: How many features to return for each latent.
        force: Replace earlier output.
        weights: Write `Model.weights` instead, and return the features that weigh most in each latent's estimate.
    """
    model = as_model(model)
    if top < 1:
        raise LatentmapError(f"cannot list {top} features", "ask for 1 or more")
    if parts_of(model).has_images and not weights:
        images.write_loadings(model, out, force=force)
        return TopFeatures({})
    path = guarded(out, force, model.reads, may_be_anndata=False)
    loadings = model.weights() if weights else model.loadings()
    columns = loadings if writing.is_array_name(path) else loadings.reset_index(allow_duplicates=True)
    writing.write_table(path, Table.of_frame(columns.reset_index(drop=True), str(path)))
    nuisance = nuisance_of(model.study)
    added = coordinate_names(model.study.dims)[nuisance] if nuisance else ()
    return TopFeatures(top_features(model, top, weights=weights), tuple(added), weights)


def top_features(model: Model, most: int = 5, *, weights: bool = False) -> dict[str, list[Loading]]:
    """For each of a table model's `columns`, the `most` features that it moves furthest for their own spread."""
    if parts_of(model).has_images:
        return {}
    changes, relative = ((model.weights if weights else model.loadings)(relative=flag) for flag in (False, True))
    top = {}
    for column in model.columns:
        order = (-relative[column].abs()).argsort(kind="stable").iloc[:most]
        top[column] = [
            Loading(changes.index[n], float(changes[column].iloc[n]), float(relative[column].iloc[n])) for n in order
        ]
    return top
