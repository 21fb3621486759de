"""What each latent does to the features: the few that it moves most, and all of them as a file."""

from __future__ import annotations

from typing import NamedTuple

from latentmap.learning.model import Model


class Loading(NamedTuple):
    """A feature's `change` for one unit of a latent, and the same `relative` to the feature's standard deviation."""

    feature: str
    change: float
    relative: float


def top_features(model: Model, most: int = 5) -> dict[str, list[Loading]]:
    """For each of a table model's `columns`, the `most` features that it moves furthest for their own spread."""
    changes, relative = model.loadings(), model.loadings(relative=True)
    top = {}
    for column in model.columns:
        order = (-relative[column].abs()).argsort(kind="stable").iloc[:most]
        top[column] = [
            Loading(changes.index[n], float(changes[column].iloc[n]), float(relative[column].iloc[n])) for n in order
        ]
    return top
