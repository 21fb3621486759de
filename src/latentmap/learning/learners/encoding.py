"""Which encoder the data get.

Images are read as a table of pixels where those are nearly linear, and otherwise by a network.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from latentmap.errors import LatentmapError
from latentmap.learning.encoders.covariates import CovariateEffects
from latentmap.learning.encoders.images import pretrained
from latentmap.learning.encoders.images.frame import Frame
from latentmap.learning.encoders.images.hub import Weights
from latentmap.learning.encoders.images.pixels import PixelEncoder
from latentmap.learning.encoders.images.resizing import ResizingEncoder
from latentmap.learning.encoders.table import TableEncoder
from latentmap.learning.learners.convolutional.embedding import fit_embedding
from latentmap.learning.learners.convolutional.learner import ConvolutionalLearner
from latentmap.learning.learners.linear.curvature import without_curvature
from latentmap.learning.learners.linear.learner import WORK, LinearLearner, fit_linear
from latentmap.learning.learners.linear.reduction import reduce
from latentmap.learning.learners.misfit import misfit
from latentmap.learning.learners.protocol import Choice, Encoding, Problem
from latentmap.learning.priors.structure import obeying
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.preparation import Prepared

_CURVED = 0.08  # of the pixels' signal; where things move, it is 0.2 or more
_MOST_GAP = 0.02  # nats a coordinate
_CLUTTERED = 50  # directions of nuisance
_SHARE_OF_TRIAL = 0.1


class Request(NamedTuple):
    """What the user asked for: any pretrained network, and a learner or "auto"."""

    weights: Weights | None
    learner: str


def fit_encoder(prepared: Prepared, trainer: Trainer, effort: float, request: Request) -> Encoding:
    is_counted = prepared.study.measurement == "counts"
    if prepared.has_images:
        if is_counted:
            raise LatentmapError("images cannot be read as counts", "take `measurement` out of the study")
        return _of_images(prepared, trainer, effort, request)
    if request.weights:
        raise LatentmapError("an encoder reads images, but these data are a table", "leave out --encoder")
    rows = prepared.table_rows()
    table = replace(TableEncoder.fit(rows, prepared.features, is_counted), twin_ids=tuple(prepared.twin_ids.items()))
    return Encoding(table, replace(rows, numbers_of=lambda features, _: table.encode(features)))


def _of_images(prepared: Prepared, trainer: Trainer, effort: float, request: Request) -> Encoding:
    frame, journal = Frame.fit(prepared), trainer.journal
    if request.weights:
        encoder, rows, evidence = pretrained.fit_pretrained(request.weights, frame, prepared, journal)
        why = f"Of the network's layers 0 to {len(evidence) - 1}, layer {encoder.layer} tells the datasets apart best."
        return Encoding(encoder, rows, f"layer {encoder.layer} of {request.weights.name}", why, is_embedding=True)
    if request.learner == "flow":
        return Encoding(*fit_embedding(frame, prepared, trainer, effort), "autoencoder", is_embedding=True)
    if request.learner == "linear" or (request.learner == "auto" and prepared.study.assume.mixing == "linear"):
        return Encoding(*PixelEncoder.fit(frame, prepared), "pixels")
    why = "You asked for the neural learner."
    if request.learner == "auto":
        journal.expect(WORK, until=_SHARE_OF_TRIAL)
        journal.advance("trying a linear model of the pixels", 0)
        pixels, rows = PixelEncoder.fit(frame, prepared)
        plain = rows.through(CovariateEffects.fit(prepared.regressors, rows).removed)
        problem = Problem(prepared.study, plain, trainer, effort)
        if _curvature(problem) <= _CURVED:
            return Encoding(pixels, rows, "pixels", choice=_linear_if_adequate(problem))
        why = "The pixels are far from a linear function of the latents, so a convolutional network reads them."
    resizing, rows = ResizingEncoder.fit(frame, prepared)
    return Encoding(resizing, rows, "pixels", choice=Choice(ConvolutionalLearner(resizing.shape), why))


def _curvature(problem: Problem) -> float:
    size = sum(problem.study.dims.values())
    return without_curvature(reduce(problem.rows, size), problem.rows, size)[1]


def _linear_if_adequate(problem: Problem) -> Choice | None:
    """None leaves the choice as for a table. Only the gap counts here: a cluttered background passes for a bend."""
    structure = obeying(problem.study)
    linear = fit_linear("linear on pixels", problem, structure)
    if problem.trainer.journal.out_of_time():
        return Choice(LinearLearner(linear), "Time ran out before anything but the linear model was tried.")
    if misfit(linear.fit, problem.rows, structure.size).gap > _MOST_GAP:
        return None
    why = "A linear model of the pixels obeys the study."
    if linear.fit.prior.structure.size - structure.size > _CLUTTERED:
        why += " But the images vary in many other ways: if each shows another scene, `--encoder` may do far better."
    return Choice(LinearLearner(linear), why)
