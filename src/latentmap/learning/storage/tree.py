"""From format 2 on, each part of a model is stored by its kind and its settings, under its place in the model.

A part is a frozen dataclass, whose fields are its settings, or a torch module with a `settings` attribute.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from latentmap import limits
from latentmap.errors import LatentmapError
from latentmap.learning.parts import Parts
from latentmap.study import Study

Kinds = Mapping[str, type[Any]]
_APART = ("study", "unrun", "training", "inputs")
_MOST_UNITS = 20_000


def written(parts: Parts, study: dict[str, Any], kinds: Kinds) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """What goes under `model` in model.json, and the tensors."""
    writer = _Writer(kinds)
    top = {f.name: writer.value(getattr(parts, f.name), f.name) for f in fields(parts) if f.name not in _APART}
    order = {key: list(study[key]) for key in ("domains", "datasets", "truth", "goals") if key in study}
    model = {"study": study, "order": order, "unrun": list(parts.unrun), "training": parts.training}
    return model | {"top": top, "parts": writer.parts}, writer.tensors


def read(model: dict[str, Any], study: Study, tensors: dict[str, Tensor], kinds: Kinds) -> Parts:
    def value(stored: Any) -> Any:
        if isinstance(stored, dict):
            return part(stored["part"]) if "part" in stored else tensors[stored["tensor"]].numpy()
        return tuple(map(value, stored)) if isinstance(stored, list) else stored

    @cache
    def part(place: str) -> Any:
        kind, settings = model["parts"][place]["kind"], model["parts"][place]["settings"]
        if kind not in kinds:
            raise LatentmapError(
                f"this model has a {str(kind)[:40]!r}, which a newer latentmap wrote", "upgrade latentmap"
            )
        for count in (setting for name, setting in settings.items() if name in ("hidden", "knots", "depth")):
            limits.require_at_most(count, _MOST_UNITS, "units")
        built = kinds[kind](**{name: value(setting) for name, setting in settings.items()})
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

    def __init__(self, kinds: Kinds) -> None:
        self.parts: dict[str, Any] = {}
        self.tensors: dict[str, Tensor] = {}
        self._places: dict[int, str] = {}
        self._kinds = {kind: name for name, kind in kinds.items()}

    def value(self, value: Any, place: str) -> Any:
        if isinstance(value, np.ndarray):
            self.tensors[place] = torch.from_numpy(np.array(value, order="C"))
            return {"tensor": place}
        if isinstance(value, tuple | list):
            return [self.value(item, f"{place}.{number}") for number, item in enumerate(value)]
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if type(value) not in self._kinds:
            cause = f"the model folder has no kind for the part {type(value).__name__}"
            raise LatentmapError(cause, "name its class in `KINDS` of latentmap.learning.storage.format_3")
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
