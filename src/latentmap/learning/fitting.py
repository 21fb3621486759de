"""`fit`: from a study and its data to a model."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from latentmap import files, limits
from latentmap.data.reading import files_of
from latentmap.errors import LatentmapError
from latentmap.learning.assembly import Settings, learn
from latentmap.learning.learners.protocol import FitEncoder, Learner
from latentmap.learning.model import Model
from latentmap.learning.storage import folder as storage
from latentmap.learning.storage.workspace import claimed, finished_before
from latentmap.learning.summarising import with_summary
from latentmap.learning.training.cluster import joined
from latentmap.learning.training.journal import Journal
from latentmap.learning.training.preparation import prepare
from latentmap.learning.training.scratch import Scratch
from latentmap.learning.training.torch_state import ready_to_fit
from latentmap.progress import progress_bar
from latentmap.study import Study, as_study
from latentmap.version import __version__


def fit(
    study: Study | files.PathLike,
    data: Any = None,
    *,
    seed: int = 0,
    out: files.PathLike | None = None,
    time_limit: float | None = None,
    resume: bool = False,
    force: bool = False,
    device: str = "auto",
    learner: str | Learner = "auto",
    encoder: files.PathLike | FitEncoder | None = None,
    prior: str = "auto",
    preset: str = "default",
    effort: float = 1.0,
    coordinates: Mapping[str, int] | int | None = None,
    drop_missing: bool = False,
    progress: bool = True,
) -> Model:
    """Learn a representation whose prior obeys the study. True latents are never looked at.

    Args:
        study: A study, or the path of its file.
        data: {dataset: array, sparse matrix, DataFrame, AnnData or path}, or a simulation. Where the study has
            `data: {by: ...}`, one DataFrame or AnnData will do. By default, the study's files.
        seed: The same seed gives the same model.
        out: A folder for the model and its checkpoints.
        time_limit: Seconds after which the best model so far is returned.
        resume: Go on from the checkpoint in `out`, to the model that an unbroken run gives.
        force: Replace what is in `out`. With `resume`, only if it is of another fit.
        device: "auto" (CUDA where there is one), "cpu", "cuda" or "mps". The linear learner always uses the CPU.
        learner: "linear" or "neural" for noisy measurements, "flow" for noiseless ones, or "auto" for the simplest
            that obeys the study. `model.training["why"]` gives the reason.
        encoder: For images: a pretrained network to read them with, by its folder or its name on Hugging Face,
            such as "facebook/dinov2-small". Such a model cannot draw images.
        prior: For the flow: "linear", "neural", or "auto" for whichever has the better validation likelihood.
        preset: "paper" is the flow and training of the paper's section 5.1.2.
        effort: Scales the length of all training.
        coordinates: Learned coordinates for each latent, where these are to be more than its `dims`.
        drop_missing: Leave out rows with a missing, infinite or non-numeric value.
        progress: Show a progress bar on standard error.

    >>> import latentmap as lm
    >>> study = lm.Study.from_dict({"graph": "A -> B", "datasets": {"plain": {}, "trial": {"hard": ["B"]}}})
    >>> data = lm.simulate(study, 1000, mixing="sensors", sensor_noise=0.5)
    >>> fit(study, data, learner="linear", progress=False).encode(data["trial"]).shape
    (1000, 2)
    """
    started, study = time.monotonic(), _with_coordinates(as_study(study), coordinates)
    settings = Settings.checked(study, seed, learner, prior, preset, effort, encoder)
    if not (time_limit is None or time_limit > 0):
        raise LatentmapError("the time limit is impossible", "give a positive number of seconds")
    inputs = tuple(path for path in files_of(data) if path not in study.reads)
    reads = [*study.reads, encoder, *inputs]
    with (
        joined(device) as cluster,
        claimed(out, cluster, reads, resume=resume, force=force) as (folder, scratch),
        ready_to_fit(cluster.device),
        progress_bar(progress and cluster.leads) as advance,
    ):
        advance("reading the data", 0)
        prepared = prepare(
            study, data, drop_missing, settings.record | {"version": __version__}, Scratch(scratch, cluster)
        )
        if folder and resume and (earlier := finished_before(folder, prepared.fingerprint, cluster, force)):
            return Model(earlier, folder)
        checkpoint = folder and folder / storage.CHECKPOINT
        journal = Journal(cluster, advance, time_limit and started + time_limit, checkpoint, prepared.fingerprint)
        try:
            parts = replace(learn(study, prepared, settings, journal), inputs=inputs)
        except KeyboardInterrupt:
            journal.save()
            raise
        if prepared.data:
            parts = with_summary(parts, prepared.data)
        parts.training["seconds"] = round(time.monotonic() - started, 1)
        parts.training.update(requested_learner=settings.record["learner"], drop_missing=drop_missing)
        if journal.was_cut_short:
            journal.save()
        if folder and cluster.leads:
            storage.save(parts, folder)
            if not journal.was_cut_short:
                (folder / storage.CHECKPOINT).unlink(missing_ok=True)
        cluster.wait_for_all()
        advance("done", 1)
    return Model(parts, folder) if cluster.leads or folder is None else Model.load(folder)


def _with_coordinates(study: Study, coordinates: Mapping[str, int] | int | None) -> Study:
    if coordinates is None:
        return study
    if not isinstance(coordinates, Mapping):
        coordinates = {latent: max(size, coordinates) for latent, size in study.dims.items()}
    study.graph.require_nodes(coordinates)
    for latent, size in coordinates.items():
        if not isinstance(size, Integral) or size < study.dims[latent]:
            cause = f"{latent!r} has {study.dims[latent]} dimensions"
            raise LatentmapError(cause, "give it at least as many coordinates, as a whole number")
    dims = {latent: int(coordinates.get(latent, size)) for latent, size in study.dims.items()}
    limits.require_at_most(sum(dims.values()), limits.LATENT_DIMENSIONS, "coordinates")
    return replace(study, dims=dims)
