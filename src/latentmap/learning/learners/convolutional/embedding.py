"""Fits the encoder that lets a flow learn from images."""

from __future__ import annotations

import numpy as np

from latentmap.learning.encoders.images.embedding import EmbeddingEncoder
from latentmap.learning.encoders.images.frame import Frame
from latentmap.learning.encoders.images.resizing import ResizingEncoder
from latentmap.learning.learners.convolutional.variational import Training
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.preparation import Prepared
from latentmap.learning.training.rows import TrainingRows

_SHARE_OF_FIT = 0.5
_SEGMENTS = 40
_INACTIVE = 0.5  # a code's variance, as a share of its noise's


def fit_embedding(
    frame: Frame, prepared: Prepared, trainer: Trainer, effort: float
) -> tuple[EmbeddingEncoder, TrainingRows]:
    """The encoder, and every image as its numbers."""
    with trainer.journal.time_limited_to(_SHARE_OF_FIT):
        (resizing, rows), size = ResizingEncoder.fit(frame, prepared), sum(prepared.study.dims.values())
        training = Training("autoencoder", Training.stored(rows), resizing.shape, size, trainer)
        trainer.journal.expect(_SEGMENTS, until=_SHARE_OF_FIT)
        training.without_the_study(_SEGMENTS, effort)

    codes = rows.through(lambda pixels, _: training.network.posteriors(pixels)).stored("posteriors")
    means, variances = np.hsplit(codes.sample(5000).numbers, 2)
    strengths = means.var(axis=0) / variances.mean(axis=0)
    kept = np.sort(np.argsort(-strengths, kind="stable")[: max(int((strengths > _INACTIVE).sum()), size)])
    encoder = EmbeddingEncoder(frame, resizing, training.finished(), kept, means.mean(axis=0))
    return encoder, codes.through(lambda both, _: both[:, kept])
