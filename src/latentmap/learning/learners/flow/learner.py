"""The flow learners: our search, and the model of the paper."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from latentmap.errors import LatentmapError
from latentmap.learning.learners.flow.fitter import FlowFitter
from latentmap.learning.learners.flow.search import Found, Search
from latentmap.learning.learners.protocol import Learned, Problem
from latentmap.learning.measurement.columns import Columns
from latentmap.learning.measurement.flow import FlowDensity, Invertible
from latentmap.learning.parts import Fit
from latentmap.learning.training.rows import SampleSize
from latentmap.learning.training.torch_state import one_thread
from latentmap.stats.matrices import Array
from latentmap.study.nuisance import with_nuisance

_SAMPLE = SampleSize(cells=20_000_000, fewest=2000, most=50_000)
_WILDEST = 50  # one wild reading must not overflow single precision


@dataclass(frozen=True)
class FlowLearner:
    """With `as_in_paper`, the model and training of the paper's section 5.1.2 take the place of the search."""

    as_in_paper: bool = False
    name = "flow"

    def fit(self, problem: Problem) -> Learned:
        rows, random = problem.rows, np.random.default_rng(problem.trainer.seed)
        sample = rows.sample(_SAMPLE.rows(rows.width)).numbers
        columns = Columns.fit(sample.astype(float), sum(problem.study.dims.values()), random)
        codes = rows.through(lambda x, _: columns.encode(x, random).clip(-_WILDEST, _WILDEST).astype(np.float32))
        study = with_nuisance(problem.study, columns.size)
        fitter = FlowFitter(problem.trainer, *codes.stored("codes").samplers())
        search = Search(fitter, study, problem.prior, problem.length)
        with one_thread():
            found = (
                search.run_paper() if self.as_in_paper else search.run(columns.has_sensor_axes, problem.is_embedding)
            )
            moments = fitter.moments(found.best.density.flow).overall()
        if not math.isfinite(found.best.loss):
            raise LatentmapError("no model could be fitted to these data", "run `latentmap check` on the study")
        units = moments.means[0].numpy(), moments.covariances[0].diagonal().sqrt().numpy()
        return _learned(found, columns, problem, units)


def _learned(found: Found, columns: Columns, problem: Problem, units: tuple[Array, Array]) -> Learned:
    def fit_of(density: FlowDensity) -> Fit:
        density.cpu().double().requires_grad_(False)
        return Fit(Invertible(columns, tuple(density.flow.layers)), density.prior)

    return Learned(
        fit_of(found.best.density),
        found.mechanisms.cpu().double().requires_grad_(False),
        str(found.best.recipe),
        second=fit_of(found.second) if found.second else None,
        free=fit_of(found.free) if found.free else None,
        units=units,
        tried=tuple({"model": str(a.recipe), "loss": a.loss} for a in found.tried if math.isfinite(a.loss)),
        curves=tuple(problem.trainer.curves_of(found.best.runs)),
    )
