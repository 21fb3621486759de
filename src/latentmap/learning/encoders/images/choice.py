"""How images are read: by a linear model of their pixels where that serves, and otherwise by a network."""

from __future__ import annotations

from typing import NamedTuple

from latentmap.learning.encoders.covariates import CovariateEffects
from latentmap.learning.encoders.images import embedding, pretrained
from latentmap.learning.encoders.images.frame import Frame
from latentmap.learning.encoders.images.hub import Weights
from latentmap.learning.encoders.images.pixels import PixelEncoder
from latentmap.learning.encoders.images.resizing import ResizingEncoder
from latentmap.learning.encoders.protocol import Encoding
from latentmap.learning.learners.choice import Choice
from latentmap.learning.learners.convolutional.learner import ConvolutionalLearner
from latentmap.learning.learners.linear.curvature import without_curvature
from latentmap.learning.learners.linear.learner import WORK, LinearFit, LinearLearner, fit_linear
from latentmap.learning.learners.linear.reduction import reduce
from latentmap.learning.learners.misfit import misfit
from latentmap.learning.learners.protocol import Problem
from latentmap.learning.priors.structure import obeying
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.preparation import Prepared
from latentmap.learning.training.rows import TrainingRows

# These are looser than for tables, since a network that must first learn to see starts far behind.
_CURVED = 0.08  # of the pixels' signal
_MOST_GAP, _MOST_BEND = 0.02, 0.05
_SHARE_OF_TRIAL = 0.1
_OUT_OF_TIME = "Time ran out before anything but a linear model of the pixels was tried."


class Request(NamedTuple):
    """What the user asked for: any pretrained network, and a learner or "auto"."""

    weights: Weights | None
    learner: str


def fit_image_encoder(prepared: Prepared, trainer: Trainer, effort: float, request: Request) -> Encoding:
    frame, journal = Frame.fit(prepared), trainer.journal
    if request.weights:
        encoder, rows, evidence = pretrained.fit_pretrained(request.weights, frame, prepared, journal)
        why = f"Of the network's layers 0 to {len(evidence) - 1}, layer {encoder.layer} tells the datasets apart best."
        return Encoding(encoder, rows, f"layer {encoder.layer} of {request.weights.name}", why)
    if request.learner == "flow":
        with journal.time_limited_to(embedding.SHARE_OF_FIT):
            return Encoding(*embedding.EmbeddingEncoder.fit(frame, prepared, trainer, effort), "autoencoder")
    if request.learner == "linear" or (request.learner == "auto" and prepared.study.assume.mixing == "linear"):
        return Encoding(*PixelEncoder.fit(frame, prepared), "pixels")
    why = "You asked for the neural learner."
    if request.learner == "auto":
        journal.expect(WORK, until=_SHARE_OF_TRIAL)
        journal.advance("trying a linear model of the pixels", 0)
        pixels, rows = PixelEncoder.fit(frame, prepared)
        if linear := _adequate_linear_fit(prepared, rows, trainer, effort):
            why = _OUT_OF_TIME if journal.out_of_time() else "A linear model of the pixels obeys the study."
            return Encoding(pixels, rows, "pixels", choice=Choice("linear", LinearLearner(linear), why))
        why = "The pixels are no linear function of the latents, so a convolutional network reads them."
    resizing, rows = ResizingEncoder.fit(frame, prepared)
    return Encoding(resizing, rows, "pixels", choice=Choice("neural", ConvolutionalLearner(resizing.shape), why))


def _adequate_linear_fit(prepared: Prepared, rows: TrainingRows, trainer: Trainer, effort: float) -> LinearFit | None:
    rows, structure = rows.through(CovariateEffects.fit(prepared.regressors, rows).removed), obeying(prepared.study)
    # Curved pixels vary in hundreds of directions, to which a fit would be slow as well as useless.
    if without_curvature(reduce(rows, structure.size), rows, structure.size)[1] > _CURVED:
        return None
    linear = fit_linear("linear on pixels", Problem(prepared.study, rows, trainer, effort), structure)
    gap, bend = misfit(linear.fit, rows, structure.size)
    return linear if trainer.journal.out_of_time() or (gap <= _MOST_GAP and bend <= _MOST_BEND) else None
