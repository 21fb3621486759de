"""Synthetic data for any study, with the truth beside it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from latentmap import files
from latentmap.data.rows import Array, Data, Rows
from latentmap.data.table import Table
from latentmap.data.writing import write_table
from latentmap.errors import LatentmapError, unknown
from latentmap.simulation.mechanisms import MECHANISMS, NOISES, CausalModel
from latentmap.simulation.mixings import MIXINGS, Layer, draw_mixing
from latentmap.study import DataSource, Study, coordinate_names


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Data):
    """Simulated data, which also knows its own counterfactuals."""

    _model: CausalModel
    _mixing: Layer
    _noise: Mapping[str, Mapping[str | tuple[str, ...], Array]]

    def save(self, folder: files.PathLike, *, force: bool = False) -> Study:
        """Write a CSV file a dataset, and a study.yaml whose `data` and `truth` point into them."""
        study, folder = self._model.study, Path(folder)
        files.require_unused(folder, force)
        stems = files.file_stems(study.latents)
        truth = coordinate_names({f"true_{stems[latent]}": size for latent, size in study.dims.items()})
        names = [*(self.columns or ()), *(name for group in truth.values() for name in group)]
        datasets = {}
        for name, stem in files.file_stems(self).items():
            path = folder.absolute() / f"{stem}.csv"
            write_table(path, Table.of_array(np.hstack([self[name], *self.rows[name].truth.values()]), name, names))
            datasets[name] = replace(study.datasets[name], data=DataSource(path))
        named = dict(zip(study.latents, truth.values(), strict=True))
        filled = replace(study, datasets=datasets, features=self.columns, truth=named, split_by=None)
        filled.save(folder / "study.yaml", force=True)
        return filled

    def counterfactual(self, dataset: str, values: Mapping[str, Array | float]) -> Rows:
        """The dataset's rows, without sensor noise, had these latents been set to these values."""
        truth = self.rows[self._model.study.dataset(dataset).name].truth
        self._model.study.graph.require_nodes(values)
        fixed = {}
        for latent, value in values.items():
            column = np.reshape(value, (-1, 1)) if np.ndim(value) == 1 else value
            fixed[latent] = np.broadcast_to(column, truth[latent].shape).astype(float)
        latents = self._model.solve(dataset, self._noise[dataset], fixed)
        return Rows(self._mixing(_side_by_side(latents)), latents)


def simulate(
    study: Study,
    rows: int | Mapping[str, int] = 10_000,
    *,
    seed: int = 0,
    mixing: str = "tanh",
    layers: int = 2,
    mechanisms: str = "linear",
    noise: str = "gaussian",
    features: int | None = None,
    sensor_noise: float = 0.0,
) -> Simulation:
    """Draw a random model of the study, and rows from each of its datasets.

    The defaults are the paper's simulator. One seed gives one model, whatever the number of rows.

    Args:
        rows: For every dataset, or by dataset.
        mixing: "tanh" (Eq. 146), "linear" or "coupling", with `layers` layers.
        mechanisms: "linear" or "nonlinear".
        noise: "gaussian", or "non-gaussian" for skewed noise with light or heavy tails.
        features: More features than latent dimensions are a random linear image of the mixture.
        sensor_noise: Its standard deviation, as a share of each feature's.
    """
    options = {"mixing": (mixing, MIXINGS), "mechanisms": (mechanisms, MECHANISMS), "noise": (noise, NOISES)}
    for option, (choice, known) in options.items():
        if choice not in known:
            raise unknown(option, choice, known)
    size = sum(study.dims.values())
    features = max(size, len(study.features or ())) if features is None else features
    counts = dict(rows) if isinstance(rows, Mapping) else dict.fromkeys(study.datasets, rows)
    if not study.datasets or set(counts) != set(study.datasets) or min(counts.values()) < 1:
        raise LatentmapError("there are no rows to draw", "give the study datasets, and each of them 1 row or more")
    if features < size or layers < 1 or not sensor_noise >= 0 or seed < 0:
        fix = f"use {size} features or more, 1 layer or more, and no negative seed or sensor noise"
        raise LatentmapError("these simulation settings are impossible", fix)

    for_model, for_mixing, for_rows = np.random.default_rng(seed).spawn(3)
    model = CausalModel(study, for_model, mechanisms, noise)
    pilot = [model.solve(name, model.draw_noise(500, for_model)) for name in list(study.datasets)[:100]]
    reference = np.vstack([_side_by_side(latents) for latents in pilot])
    mix = draw_mixing(mixing, layers, features, reference, for_mixing)
    sensor_spread = sensor_noise * mix(reference).std(axis=0)

    noises, datasets = {}, {}
    for name, random in zip(study.datasets, for_rows.spawn(len(counts)), strict=True):
        noises[name] = model.draw_noise(counts[name], random)
        latents = model.solve(name, noises[name])
        clean = mix(_side_by_side(latents))
        datasets[name] = Rows(clean + sensor_spread * random.standard_normal(clean.shape), latents)
    named = study.features if len(study.features or ()) == features else None
    columns = named or tuple(f"x{number + 1}" for number in range(features))
    return Simulation(datasets, columns, _model=model, _mixing=mix, _noise=noises)


def _side_by_side(latents: Mapping[str, Array]) -> Array:
    return np.hstack(list(latents.values()))
