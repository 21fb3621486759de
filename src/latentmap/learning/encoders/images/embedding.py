"""The encoder that lets a flow learn from images: the codes of an autoencoder that knows nothing of the study."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from latentmap.data.images import Images
from latentmap.learning.encoders.images.frame import Framed
from latentmap.learning.encoders.images.resizing import ResizingEncoder
from latentmap.learning.measurement.image_network import ImageNetwork
from latentmap.stats.matrices import Array


@dataclass(frozen=True, eq=False)
class EmbeddingEncoder(Framed):
    """The numbers are the codes that are `kept`. The others are silent, and are drawn at their `usual` value."""

    resizing: ResizingEncoder
    network: ImageNetwork
    kept: Array
    usual: Array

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
