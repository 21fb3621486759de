"""Synthetic data for any study, with the truth beside it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from latentmap import files, outputs
from latentmap.data.rows import Data, Rows
from latentmap.data.table import Table
from latentmap.data.writing import write_table
from latentmap.errors import LatentmapError, LatentmapWarning, unknown
from latentmap.simulation.instruments import Batches, Counter, Sensors
from latentmap.simulation.mechanisms import EFFECTS, MECHANISMS, NOISES, CausalModel
from latentmap.simulation.mixings import MIXINGS, SENSOR_MIXINGS, Layer, draw_mixing
from latentmap.stats.matrices import Array, dense
from latentmap.study import DataSource, Study, as_study, coordinate_names

_FEATURES_A_SOURCE = 10
_COUNTS_A_FEATURE = 3
_DEEPEST = 1e8  # counts are stored in 32 bits
_REFERENCE_CELLS = 10_000_000
_PILOT_DATASETS, _PILOT_ROWS = 100, 500  # by which the mixing and the instrument are scaled
_QUIETEST_SENSOR = 0.5  # as a share of `sensor_noise`


class _Draw(NamedTuple):
    """All that is random in a dataset's rows, apart from the instrument's noise."""

    noise: Mapping[str | tuple[str, ...], Array]
    nuisance: Array
    batches: dict[str, Array]


class _World(NamedTuple):
    model: CausalModel
    mix: Layer
    batches: Batches
    instrument: Sensors | Counter

    def clean(self, latents: Mapping[str, Array], draw: _Draw) -> Array:
        return self.batches.added(self.mix(np.hstack([*latents.values(), draw.nuisance])), draw.batches)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Data):
    """Simulated data, which also knows its own counterfactuals."""

    _world: _World
    _draws: Mapping[str, _Draw]

    def save(self, folder: files.PathLike, *, force: bool = False) -> Study:
        """Write a CSV file a dataset, and a study.yaml whose `data` and `truth` point into them. Returns that study.

        Args:
            folder: Where the files go.
            force: Replace earlier output. The files that the simulated study itself reads are never replaced.
        """
        study = self._world.model.study
        folder = require_folder(study, folder, force)
        stems = files.file_stems(study.latents)
        truth = coordinate_names({f"true_{stems[latent]}": size for latent, size in study.dims.items()})
        true_columns = [name for group in truth.values() for name in group]
        datasets = {}
        for name, stem in files.file_stems(self).items():
            path, rows = folder.absolute() / f"{stem}.csv", self.rows[name]
            known = dict(zip(true_columns, _side_by_side(rows.truth).T, strict=True))
            write_table(
                path, Table.of_array(dense(self[name]), name, self.columns).with_notes({**known, **rows.covariates})
            )
            datasets[name] = replace(study.datasets[name], data=DataSource(path))
        named = dict(zip(study.latents, truth.values(), strict=True))
        filled = replace(study, datasets=datasets, features=self.columns, truth=named, split_by=None, data=None)
        filled.save(folder / "study.yaml", force=True)
        return replace(filled, file=folder.absolute() / "study.yaml", graph_file=None)

    def counterfactual(self, dataset: str, values: Mapping[str, Array | float]) -> Rows:
        """The dataset's rows, without sensor noise, had these latents been set to these values.

        Args:
            dataset: Its name.
            values: For each latent that is set, a number, or one for each row.
        """
        truth = self.rows[self._world.model.study.dataset(dataset).name].truth
        self._world.model.study.graph.require_nodes(values)
        fixed = {}
        for latent, value in values.items():
            column = np.reshape(value, (-1, 1)) if np.ndim(value) == 1 else value
            fixed[latent] = np.broadcast_to(column, truth[latent].shape).astype(float)
        latents = self._world.model.solve(dataset, self._draws[dataset].noise, fixed)
        return Rows(self._world.instrument.expected(self._world.clean(latents, self._draws[dataset])), latents)


def require_folder(study: Study, folder: files.PathLike, force: bool) -> Path:
    """Refuse a folder in which a simulation of this study would replace earlier output, or what the study reads."""
    written = ["study.yaml", *(f"{stem}.csv" for stem in files.file_stems(study.datasets).values())]
    return outputs.require_folder(folder, force=force, reads=study.reads, writes=written)


def simulate(
    study: Study | files.PathLike,
    rows: int | Mapping[str, int] = 10_000,
    *,
    seed: int = 0,
    mixing: str = "tanh",
    layers: int = 2,
    mechanisms: str = "linear",
    noise: str = "gaussian",
    features: int | None = None,
    sensor_noise: float = 0.0,
    nuisance: int = 0,
    effects: str = "strong",
    depth: float | None = None,
) -> Simulation:
    """Draw a random model of the study, and rows from each of its datasets.

    The defaults are the paper's simulator. One seed gives one model, whatever the number of rows.

    Args:
        study: A study, or the path of its file. Where it has `measurement: counts`, the rows are sparse counts.
            Each of its `covariates` is a batch of three levels.
        rows: For every dataset, or by dataset.
        seed: The same seed gives the same model and rows.
        mixing: From latents to features. "tanh" (Eq. 146), "linear" and "coupling" are invertible. "sensors" gives
            each feature a weighted sum of the latents, "saturating" bends each such sum, and "network" is a random
            rectifier network.
        layers: Of the mixings "tanh", "coupling" and "network".
        mechanisms: "linear" or "nonlinear".
        noise: "gaussian", or "non-gaussian" for skewed noise with light or heavy tails.
        features: How many. By default as many as latent dimensions, or ten times that for sensors and counts.
        sensor_noise: Its standard deviation, as a share of each feature's. With "sensors", "saturating" and
            "network", each feature has a share of its own, between half of this and all of it. Counts have only
            the noise of counting.
        nuisance: How many further sources of variation there are, which no dataset changes.
        effects: "strong" has the paper's weights of up to 3, and "mild" weights of 0.3 to 0.8.
        depth: For counts, the median total of a row. By default, 3 for each feature.

    >>> study = Study.from_dict({"graph": "A -> B", "datasets": {"plain": {}, "trial": {"hard": ["B"]}}})
    >>> data = simulate(study, 100, mixing="sensors", sensor_noise=0.5)
    >>> data["trial"].shape, data.truth["trial"]["B"].shape
    ((100, 20), (100, 1))
    """
    study = as_study(study)
    options = {
        "mixing": (mixing, MIXINGS),
        "mechanisms": (mechanisms, MECHANISMS),
        "noise": (noise, NOISES),
        "effects": (effects, tuple(EFFECTS)),
    }
    for option, (choice, known) in options.items():
        if choice not in known:
            raise unknown(option, choice, known)
    size, is_counted = sum(study.dims.values()) + nuisance, study.measurement == "counts"
    if features is None:
        usual = _FEATURES_A_SOURCE * size if is_counted or mixing in SENSOR_MIXINGS else size
        features = max(size, len(study.features)) if study.features else usual
    counts = dict(rows) if isinstance(rows, Mapping) else dict.fromkeys(study.datasets, rows)
    if not study.datasets or set(counts) != set(study.datasets) or min(counts.values()) < 1:
        raise LatentmapError("there are no rows to draw", "give the study datasets, and each of them 1 row or more")
    has_negative_setting = not all(setting >= 0 for setting in (seed, sensor_noise, nuisance))
    if features < size or layers < 1 or has_negative_setting or not (depth is None or 0 < depth < _DEEPEST):
        fix = f"use {size} features or more, 1 layer or more, a positive depth, and no negative number"
        raise LatentmapError("these simulation settings are impossible", fix)
    _warn_of_broken_assumptions(study, mixing, mechanisms)

    for_model, for_mixing, for_rows = np.random.default_rng(seed).spawn(3)
    model = CausalModel(study, for_model, mechanisms, noise, effects)
    piloted = list(study.datasets)[:_PILOT_DATASETS]
    pilot = [model.solve(name, model.draw_noise(_PILOT_ROWS, for_model)) for name in piloted]
    reference = np.vstack([_side_by_side(latents) for latents in pilot])
    reference = np.hstack([reference, for_model.standard_normal((len(reference), nuisance))])
    mix = draw_mixing(mixing, layers, features, reference, for_mixing)
    mixed = mix(reference[:: len(reference) * features // _REFERENCE_CELLS + 1])
    batches = Batches(study.covariates, mixed.std(axis=0), for_mixing)
    own_share = for_mixing.uniform(_QUIETEST_SENSOR, 1, features) if mixing in SENSOR_MIXINGS else 1
    instrument: Counter | Sensors = Sensors(sensor_noise * own_share * mixed.std(axis=0))
    if is_counted:
        instrument = Counter(mixed, depth or _COUNTS_A_FEATURE * features, for_mixing)
    world = _World(model, mix, batches, instrument)

    draws, datasets = {}, {}
    for name, random in zip(study.datasets, for_rows.spawn(len(counts)), strict=True):
        count = counts[name]
        draw = _Draw(
            model.draw_noise(count, random), random.standard_normal((count, nuisance)), batches.draw(count, random)
        )
        latents = model.solve(name, draw.noise)
        draws[name] = draw
        datasets[name] = Rows(instrument.read(world.clean(latents, draw), random), latents, covariates=draw.batches)
    named = study.features if len(study.features or ()) == features else None
    columns = named or tuple(f"x{number + 1}" for number in range(features))
    return Simulation(datasets, columns, _world=world, _draws=draws)


def _warn_of_broken_assumptions(study: Study, mixing: str, mechanisms: str) -> None:
    broken = {
        "mixing": study.assume.mixing if mixing not in ("linear", "sensors") else None,
        "mechanisms": study.assume.mechanisms if mechanisms == "linear" else None,
    }
    for option, assumed in broken.items():
        if assumed:
            message = f"These rows break the study's `{option}: {assumed}`, so its map does not hold for them."
            warnings.warn(f"{message} To obey it, pass --{option} {assumed}.", LatentmapWarning, stacklevel=3)


def _side_by_side(latents: Mapping[str, Array]) -> Array:
    return np.hstack(list(latents.values()))
