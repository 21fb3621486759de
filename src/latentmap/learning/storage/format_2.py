"""Format 2: each part is stored by its kind and its settings, under its place in the model.

A part is a frozen dataclass, whose fields are its settings, or a torch module with a `settings` attribute. The kinds'
names, their settings and the names of their tensors are the format. A new kind may be added; none may change.
"""

from __future__ import annotations

from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from latentmap import limits
from latentmap.data.covariates import Regressor
from latentmap.errors import LatentmapError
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
from latentmap.study import Study

FORMAT = 2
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
_APART = ("study", "unrun", "training")
_MOST_UNITS = 20_000


def written(parts: Parts, study: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """What goes under `model` in model.json, and the tensors."""
    writer = _Writer()
    top = {f.name: writer.value(getattr(parts, f.name), f.name) for f in fields(parts) if f.name not in _APART}
    order = {key: list(study[key]) for key in ("domains", "datasets", "truth", "goals") if key in study}
    model = {"study": study, "order": order, "unrun": list(parts.unrun), "training": parts.training}
    return model | {"top": top, "parts": writer.parts}, writer.tensors


def read(model: dict[str, Any], study: Study, tensors: dict[str, Tensor]) -> Parts:
    def value(stored: Any) -> Any:
        if isinstance(stored, dict):
            return part(stored["part"]) if "part" in stored else tensors[stored["tensor"]].numpy()
        return tuple(map(value, stored)) if isinstance(stored, list) else stored

    @cache
    def part(place: str) -> Any:
        kind, settings = model["parts"][place]["kind"], model["parts"][place]["settings"]
        if kind not in KINDS:
            raise LatentmapError(
                f"this model has a {str(kind)[:40]!r}, which a newer latentmap wrote", "upgrade latentmap"
            )
        for count in (setting for name, setting in settings.items() if name in ("hidden", "knots", "depth")):
            limits.require_at_most(count, _MOST_UNITS, "units")
        built = KINDS[kind](**{name: value(setting) for name, setting in settings.items()})
        if isinstance(built, nn.Module):
            built.double().requires_grad_(False)
            built.load_state_dict({key: tensors[f"{place}.{key}"] for key in built.state_dict()})
        return built

    unrun = {name: study.datasets[name] for name in model["unrun"]}
    return Parts(
        study=study.with_datasets(name for name in study.datasets if name not in unrun),
        unrun=unrun,
        training=model["training"],
        **{name: value(stored) for name, stored in model["top"].items()},
    )


class _Writer:
    """A part that is used twice is stored once, under the first place where it stands."""

    def __init__(self) -> None:
        self.parts: dict[str, Any] = {}
        self.tensors: dict[str, Tensor] = {}
        self._places: dict[int, str] = {}
        self._kinds = {kind: name for name, kind in KINDS.items()}

    def value(self, value: Any, place: str) -> Any:
        if isinstance(value, np.ndarray):
            self.tensors[place] = torch.from_numpy(np.array(value, order="C"))
            return {"tensor": place}
        if isinstance(value, tuple | list):
            return [self.value(item, f"{place}.{number}") for number, item in enumerate(value)]
        if value is None or isinstance(value, str | int | float):
            return value
        if type(value) not in self._kinds:
            cause = f"the model folder has no kind for the part {type(value).__name__}"
            raise LatentmapError(cause, f"name its class in `KINDS` of {__name__}")
        if self._places.setdefault(id(value), place) == place:
            self._part(value, place)
        return {"part": self._places[id(value)]}

    def _part(self, part: Any, place: str) -> None:
        settings: Any
        if isinstance(part, nn.Module):
            settings = part.settings
            self.tensors |= {f"{place}.{key}": _compact(tensor) for key, tensor in part.state_dict().items()}
        else:
            settings = {field.name: getattr(part, field.name) for field in fields(part)}
        stored = {name: self.value(setting, f"{place}.{name}") for name, setting in settings.items()}
        self.parts[place] = {"kind": self._kinds[type(part)], "settings": stored}


def _compact(tensor: Tensor) -> Tensor:
    """What was trained in single precision is stored so, which loses nothing."""
    is_single = tensor.is_floating_point() and torch.equal(tensor.float().to(tensor.dtype), tensor)
    return (tensor.float() if is_single else tensor).clone().contiguous()
