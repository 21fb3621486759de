"""`fit`: from a study and its data to a model."""

from __future__ import annotations

import json
import math
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from latentmap import files, limits
from latentmap.data.checks import check
from latentmap.data.loading import load_data
from latentmap.data.rows import Array
from latentmap.errors import LatentmapError, LatentmapWarning, Place, unknown
from latentmap.learning import autoencoder, search, storage
from latentmap.learning.cluster import joined, one_thread
from latentmap.learning.front import Front, Pictures
from latentmap.learning.journal import Journal
from latentmap.learning.model import Model
from latentmap.learning.network import seeded
from latentmap.learning.preparation import Preparation, Shelf, with_extra_block
from latentmap.learning.training import Trainer
from latentmap.learning.workbench import Workbench
from latentmap.progress import Advance, progress_bar
from latentmap.study import Study
from latentmap.version import __version__

PRIORS, PRESETS = ("auto", "linear", "neural"), ("default", "paper")
_SMALLEST_EMBEDDING = 12
_AUTOENCODER_SHARE = 0.6  # of the work, and of a time limit
_ROWS_FOR_FULL_EFFORT = 10_000
# No prior is quite right for an embedding, and the misfit bends the flow. Datasets with hard
# interventions assume least, so with images they count this many times.
_CUT_EMPHASIS = 4


@dataclass(frozen=True)
class _Settings:
    seed: int
    prior: str
    preset: str
    effort: float


def fit(
    study: Study,
    data: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    out: files.PathLike | None = None,
    time_limit: float | None = None,
    resume: bool = False,
    force: bool = False,
    device: str = "auto",
    prior: str = "auto",
    preset: str = "default",
    effort: float = 1.0,
    coordinates: Mapping[str, int] | int | None = None,
    drop_missing: bool = False,
    progress: bool = True,
) -> Model:
    """Learn a representation whose prior obeys the study. True latents are never looked at.

    Args:
        data: {dataset: array, DataFrame or path}, or a simulation. By default, the study's files.
        out: A folder for the model and its checkpoints.
        time_limit: Seconds after which the best model so far is returned.
        resume: Go on from the checkpoint in `out`, to the model that an unbroken run gives.
        device: "auto" (CUDA where there is one), "cpu", "cuda" or "mps".
        prior: "linear", "neural", or "auto" for whichever has the better validation likelihood.
        preset: "paper" is the model and training of the paper's section 5.1.2.
        effort: Scales the length of all training.
        coordinates: Learned coordinates for each latent, where these are to be more than its `dims`.
    """
    started = time.monotonic()
    for kind, choice, known in (("prior", prior, PRIORS), ("preset", preset, PRESETS)):
        if choice not in known:
            raise unknown(kind, choice, known)
    if seed < 0 or not 0 < effort <= 1000 or not (time_limit is None or time_limit > 0):
        raise LatentmapError(
            "these settings are impossible", "use a seed of 0 or more, and a positive effort and time limit"
        )
    folder, study = None if out is None else Path(out), _with_coordinates(study, coordinates)
    with joined(device) as cluster, progress_bar(progress and cluster.leads) as advance:
        if folder is None and (resume or cluster.size > 1):
            raise LatentmapError("resuming and torchrun need a model folder", "pass `out`")
        if folder and resume and (folder / storage.DESCRIPTION).exists() and not (folder / storage.CHECKPOINT).exists():
            return Model.load(folder)
        if folder and cluster.leads and not resume:
            _claim(folder, force)
        with _scratch(folder, cluster.leads) as scratch:
            run = _Run(study, _Settings(seed, prior, preset, effort), Shelf(scratch, cluster), advance)
            if cluster.leads:
                run.read(data, drop_missing)
            parts = run.train(folder, started, time_limit)
            if folder and parts:
                storage.save(parts, folder)
                if parts.training["finished"]:
                    (folder / storage.CHECKPOINT).unlink(missing_ok=True)
            cluster.wait_for_all()
    return Model(parts) if parts else Model.load(folder or scratch)


class _Run:
    """Only the first process has a `preparation`. The others learn what they need from the shelf."""

    def __init__(self, study: Study, settings: _Settings, shelf: Shelf, advance: Advance) -> None:
        self.study, self.settings, self.shelf, self.advance = study, settings, shelf, advance
        self.cluster = shelf.cluster
        self.preparation: Preparation | None = None

    def read(self, given: Mapping[str, Any] | None, drop_missing: bool) -> None:
        self.advance("reading the data", 0)
        data = load_data(self.study, given, drop_missing=drop_missing)
        for finding in check(self.study, data).findings:
            warnings.warn(str(finding), LatentmapWarning, stacklevel=3)
        self.preparation = Preparation(self.study, data, self.shelf, self.settings.seed)
        fingerprint = self.preparation.fingerprint(asdict(self.settings) | {"version": __version__})
        self._share("data", [fingerprint, self.preparation.shelve_pixels() if data.has_images else None])

    def train(self, folder: Path | None, started: float, time_limit: float | None) -> storage.Parts | None:
        fingerprint, images = self._shared("data")
        deadline = None if time_limit is None else started + time_limit
        journal = Journal(self.cluster, self.advance, deadline, folder and folder / storage.CHECKPOINT, fingerprint)
        journal.planned = search.PLANNED_WORK / (1 - _AUTOENCODER_SHARE * bool(images))
        trainer = Trainer(journal, self.settings.seed)
        try:
            pictures = None
            if images:
                journal.move_deadline(time_limit and started + _AUTOENCODER_SHARE * time_limit)
                pictures = self._pictures(trainer, *images)
                journal.move_deadline(deadline)
            front = self._front(pictures)
            with one_thread():
                parts = self._flow(trainer, front)
        except KeyboardInterrupt:
            journal.save()
            raise
        if journal.was_cut_short:
            journal.save()
        if parts:
            parts.training["seconds"] = round(time.monotonic() - started, 1)
        return parts

    def _pictures(self, trainer: Trainer, shape: list[int], low: float, high: float) -> Pictures:
        size = max(sum(self.study.dims.values()), _SMALLEST_EMBEDDING)
        with seeded(trainer.seed_for("autoencoder")):
            network = autoencoder.Autoencoder((shape[0], shape[1], shape[2]), size).to(self.cluster.device)
        training, validation = self.shelf.samplers("pixels", len(self.study.regimes))
        work = _AUTOENCODER_SHARE * trainer.journal.planned
        autoencoder.train(network, trainer, training, validation, self._effort(len(training)), work)
        return Pictures(network, low, high)

    def _front(self, pictures: Pictures | None) -> Front | None:
        if (preparation := self.preparation) is None:
            return None
        if pictures:

            @torch.no_grad()
            def embed(pixels: Array) -> Array:
                return pictures.autoencoder.embed(torch.tensor(pixels, device=self.cluster.device) / 255).cpu().numpy()

            columns = preparation.shelve_codes(embed, [self.shelf.get("pixels")], pictures.autoencoder.size)
        else:
            columns = preparation.shelve_codes(
                np.asarray, list(preparation.data.values()), sum(self.study.dims.values())
            )
        self._share("front", columns.has_sensor_axes)
        return Front(columns, preparation.data.columns, pictures)

    def _flow(self, trainer: Trainer, front: Front | None) -> storage.Parts | None:
        settings, has_sensor_axes = self.settings, self._shared("front")
        is_embedding = self._shared("data")[1] is not None
        is_cut = np.array([bool(self.study.datasets[name].hard) for name, *_ in self.study.regimes])
        emphasis = np.where(is_cut & is_embedding, _CUT_EMPHASIS, 1)
        bench = Workbench(trainer, *self.shelf.samplers("codes", len(is_cut), emphasis))
        study = with_extra_block(self.study, bench.size)
        neural = {"auto": None, "linear": False, "neural": True}[settings.prior]
        finder = search.Search(bench, study, neural, self._effort(len(bench.training)))
        found = finder.run_paper() if settings.preset == "paper" else finder.run(has_sensor_axes, is_embedding)
        best = found.best
        moments = bench.moments(best.network.flow).overall()
        if front is None or self.preparation is None:
            return None
        if not math.isfinite(best.loss):
            raise LatentmapError("no model could be fitted to these data", "run `latentmap check` on the study")
        if study is not self.study:
            *_, extra = study.latents
            warnings.warn(
                f"The data vary in more directions than the latents have, so the model has a block {extra!r} "
                f"of {study.dims[extra]} that never changes. Its map is that of the study with this block.",
                LatentmapWarning,
                stacklevel=4,
            )
        training = asdict(settings) | {
            "finished": not trainer.journal.was_cut_short,
            "processes": self.cluster.size,
            "chosen": str(best.recipe),
            "tried": [{"model": str(a.recipe), "loss": a.loss} for a in found.tried if math.isfinite(a.loss)],
            "curves": [
                {"activity": name.lstrip("0123456789 "), "losses": [row for row in curve if math.isfinite(sum(row))]}
                for name, curve in trainer.curves.items()
                if curve and (name in best.runs or name == "autoencoder")
            ],
        }
        centre, spread = moments.means[0].numpy(), moments.covariances[0].diagonal().sqrt().numpy()
        networks = (best.network, found.mechanisms, found.second, found.free)
        return storage.Parts(study, front, *networks, centre, spread, self.preparation.seen, training)

    def _effort(self, rows: int) -> float:
        """Few rows are exhausted by fewer steps."""
        return self.settings.effort * min(1, math.sqrt(rows / _ROWS_FOR_FULL_EFFORT))

    def _share(self, name: str, value: object) -> None:
        files.write_text(self.shelf.folder / f"{name}.json", json.dumps(value))

    def _shared(self, name: str) -> Any:
        self.cluster.wait_for_all()
        return json.loads((self.shelf.folder / f"{name}.json").read_text())


def _with_coordinates(study: Study, coordinates: Mapping[str, int] | int | None) -> Study:
    if isinstance(coordinates, int):
        coordinates = {latent: max(size, coordinates) for latent, size in study.dims.items()}
    study.graph.require_nodes(coordinates or ())
    dims = {**study.dims, **(coordinates or {})}
    for latent, size in dims.items():
        if size < study.dims[latent]:
            raise LatentmapError(
                f"{latent!r} has {study.dims[latent]} dimensions", "give it at least as many coordinates"
            )
    limits.require_at_most(sum(dims.values()), limits.LATENT_DIMENSIONS, "coordinates")
    return replace(study, dims=dims)


def _claim(folder: Path, force: bool) -> None:
    if (folder / storage.CHECKPOINT).exists() and not force:
        fix = "pass --resume to go on with it, or --force to start afresh"
        raise LatentmapError("this folder holds an unfinished fit", fix, Place(str(folder)))
    files.require_unused(folder, force)
    if folder.is_dir():
        (folder / storage.CHECKPOINT).unlink(missing_ok=True)


@contextmanager
def _scratch(folder: Path | None, is_ours: bool) -> Iterator[Path]:
    """Inside the model folder, which all machines of a run can see."""
    scratch = folder / ".prepared" if folder else Path(tempfile.mkdtemp(prefix="latentmap-"))
    try:
        yield scratch
    finally:
        if is_ours:
            shutil.rmtree(scratch, ignore_errors=True)
            if folder and folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()
