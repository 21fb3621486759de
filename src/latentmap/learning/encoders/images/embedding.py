"""The encoder that lets a flow learn from images: the codes of an autoencoder that knows nothing of the study."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from latentmap.data.images import Images
from latentmap.data.rows import Array
from latentmap.learning.encoders.images.frame import Frame, Framed
from latentmap.learning.encoders.images.resizing import ResizingEncoder
from latentmap.learning.learners.convolutional.variational import Training
from latentmap.learning.measurement.image_network import ImageNetwork
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.preparation import Prepared
from latentmap.learning.training.rows import TrainingRows

SHARE_OF_FIT = 0.5
_SEGMENTS = 40
_SILENT = 0.5  # a code's variance, as a share of its noise's


@dataclass(frozen=True, eq=False)
class EmbeddingEncoder(Framed):
    """The numbers are the codes that are `kept`. The others are silent, and are drawn at their `usual` value."""

    resizing: ResizingEncoder
    network: ImageNetwork
    kept: Array
    usual: Array

    @classmethod
    def fit(
        cls, frame: Frame, prepared: Prepared, trainer: Trainer, effort: float
    ) -> tuple[EmbeddingEncoder, TrainingRows]:
        """The encoder, and every image as its numbers."""
        (resizing, rows), size = ResizingEncoder.fit(frame, prepared), sum(prepared.study.dims.values())
        training = Training("autoencoder", Training.stored(rows), resizing.shape, size, trainer)
        trainer.journal.expect(_SEGMENTS, until=SHARE_OF_FIT)
        training.without_the_study(_SEGMENTS, effort)

        codes = rows.through(lambda pixels, _: training.network.posteriors(pixels)).stored("posteriors")
        means, variances = np.hsplit(codes.sample(5000).numbers, 2)
        strengths = means.var(axis=0) / variances.mean(axis=0)
        kept = np.sort(np.argsort(-strengths, kind="stable")[: max(int((strengths > _SILENT).sum()), size)])
        encoder = cls(frame, resizing, training.finished(), kept, means.mean(axis=0))
        return encoder, codes.through(lambda both, _: both[:, kept])

    @property
    def size(self) -> int:
        return len(self.kept)

    def encode(self, features: Images) -> Array:
        return np.vstack(
            [self.network.posteriors(self.resizing.encode(one))[:, self.kept] for one in features.pieces()]
        )

    def decode(self, numbers: Array) -> Array:
        codes = np.tile(self.usual, (len(numbers), 1))
        codes[:, self.kept] = numbers
        return self.resizing.decode(self.network.drawn(codes))

    def redraw(self, features: Images, numbers: Array) -> Array:
        return self.frame.as_read(self.decode(numbers), features)
