"""The frozen reader of format 2: a tree of parts, of these kinds.

The kinds' names, their settings and the names of their tensors are the format. None may change.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor

from latentmap.learning.encoders.covariates import CovariateEffects
from latentmap.learning.encoders.images.embedding import EmbeddingEncoder
from latentmap.learning.encoders.images.frame import Frame
from latentmap.learning.encoders.images.hub import Weights
from latentmap.learning.encoders.images.painting import Autoencoder, PaintingEncoder
from latentmap.learning.encoders.images.pixels import PixelEncoder
from latentmap.learning.encoders.images.pretrained import PretrainedEncoder
from latentmap.learning.encoders.images.resizing import ResizingEncoder
from latentmap.learning.encoders.table import TableEncoder
from latentmap.learning.measurement import layers
from latentmap.learning.measurement.columns import Columns
from latentmap.learning.measurement.convolutional import Convolutional, Straightening
from latentmap.learning.measurement.counts import CountLaw
from latentmap.learning.measurement.flow import Invertible
from latentmap.learning.measurement.image_network import ImageNetwork
from latentmap.learning.measurement.linear import NoisyLinear
from latentmap.learning.measurement.neural import Coder, NoisyNeural
from latentmap.learning.parts import Fit, Parts
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import Structure
from latentmap.learning.storage import tree
from latentmap.stats.covariates import Regressor
from latentmap.study import Study

KINDS: dict[str, type[Any]] = {
    "table encoder": TableEncoder,
    "frame": Frame,
    "pixel encoder": PixelEncoder,
    "resizing encoder": ResizingEncoder,
    "embedding encoder": EmbeddingEncoder,
    "image network": ImageNetwork,
    "pretrained encoder": PretrainedEncoder,
    "pretrained weights": Weights,
    "painting encoder": PaintingEncoder,
    "painting autoencoder": Autoencoder,
    "covariate": Regressor,
    "covariate effects": CovariateEffects,
    "fit": Fit,
    "structure": Structure,
    "prior": Prior,
    "linear measurement": NoisyLinear,
    "neural measurement": NoisyNeural,
    "coder": Coder,
    "convolutional measurement": Convolutional,
    "straightening": Straightening,
    "count law": CountLaw,
    "invertible measurement": Invertible,
    "columns": Columns,
    "linear layer": layers.Linear,
    "spline layer": layers.Spline,
    "saturation layer": layers.Unsquash,
    "autoregressive layer": layers.Autoregressive,
    "neural spline layers": layers.NeuralSplines,
}


def read(model: dict[str, Any], study: Study, tensors: dict[str, Tensor]) -> Parts:
    return tree.read(model, study, tensors, KINDS)
