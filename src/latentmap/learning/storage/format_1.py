"""The frozen reader of format 1, which held a flow, and spelt its layers with a letter each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor, nn

from latentmap import limits
from latentmap.errors import listed
from latentmap.learning.encoders.covariates import CovariateEffects
from latentmap.learning.encoders.images.painting import Autoencoder, PaintingEncoder
from latentmap.learning.encoders.protocol import Encoder
from latentmap.learning.encoders.table import TableEncoder
from latentmap.learning.measurement.columns import Columns
from latentmap.learning.measurement.flow import Invertible
from latentmap.learning.measurement.layers import Autoregressive, Layer, Linear, NeuralSplines, Spline, Unsquash
from latentmap.learning.parts import Fit, Parts
from latentmap.learning.priors.conditionals import LiveWeights
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import Structure
from latentmap.study import Study

_COLUMNS = ("tail_centre", "tail_width", "step", "centre", "spread", "projection", "units", "decoder", "residual")
_LAYERS: dict[str, Callable[[int, dict[str, Any]], Layer]] = {
    "l": lambda size, _: Linear(size),
    "u": lambda size, _: Unsquash(size),
    "s": lambda size, network: Spline(size, network["knots"]),
    "a": lambda size, network: Autoregressive(size, network["hidden"]),
    "p": lambda size, _: NeuralSplines(size, depth=4),
}
_WORDS = {"l": "linear", "u": "saturation", "s": "spline", "a": "autoregressive", "p": "neural spline"}
_Module = TypeVar("_Module", bound=nn.Module)


def read(model: dict[str, Any], study: Study, tensors: dict[str, Tensor]) -> Parts:
    columns = Columns(**{name: tensors[f"columns.{name}"].numpy() for name in _COLUMNS})
    fits = {name: _fit(name, network, columns, tensors) for name, network in model["networks"].items()}
    encoder: Encoder = TableEncoder(len(columns.centre), model["features"] and tuple(model["features"]))
    if pictures := model["pictures"]:
        network = _filled(Autoencoder(pictures["shape"], len(columns.centre)), "autoencoder", tensors)
        encoder = PaintingEncoder(network, pictures["low"], pictures["high"])
    training = model["training"] | {
        "learner": "flow",
        "encoder": "painting autoencoder" if pictures else None,
        "why": "The release that fitted this model had no other learner.",
        "chosen": _in_words(model["training"]["chosen"]),
        "tried": [entry | {"model": _in_words(entry["model"])} for entry in model["training"]["tried"]],
    }
    return Parts(
        study=study,
        unrun={},
        encoder=encoder,
        covariates=CovariateEffects.none(),
        fit=fits["network"],
        counts=None,
        mechanisms=_prior("mechanisms", model["mechanisms"], tensors),
        second=fits.get("second"),
        free=fits.get("free"),
        centre=tensors["centre"].numpy(),
        spread=tensors["spread"].numpy(),
        seen=tensors["seen"].numpy(),
        seen_format=1,
        fingerprint=None,
        training=training,
    )


def _fit(name: str, network: dict[str, Any], columns: Columns, tensors: dict[str, Tensor]) -> Fit:
    limits.require_at_most(len(network["layers"]) * max(network["knots"], network["hidden"]), 20_000, "units")
    layers = tuple(
        _filled(_LAYERS[letter](columns.size, network), f"{name}.flow.parts.{number}", tensors)
        for number, letter in enumerate(network["layers"])
    )
    return Fit(Invertible(columns, layers), _prior(f"{name}.prior", network["prior"], tensors))


def _prior(name: str, described: dict[str, Any], tensors: dict[str, Tensor]) -> Prior:
    """Weights were stored whole, with the dead ones among them."""
    limits.require_at_most(described["hidden"], 1000, "units")
    contexts, table = (tuple(map(tuple, described[key])) for key in ("contexts", "table"))
    prior = Prior(Structure(tuple(described["targets"]), contexts, table), described["hidden"])
    conditionals = prior.double().requires_grad_(False).conditionals
    for key, target in conditionals.state_dict().items():
        stored_as = key.removesuffix(".values")
        if isinstance(live := getattr(conditionals, stored_as), LiveWeights):
            live.assign(tensors[f"{name}.{stored_as}"])
        else:
            target.copy_(tensors[f"{name}.{stored_as}"])
    return prior


def _filled(module: _Module, name: str, tensors: dict[str, Tensor]) -> _Module:
    module.double().requires_grad_(False)
    module.load_state_dict({key: tensors[f"{name}.{key}"] for key in module.state_dict()})
    return module


def _in_words(description: str) -> str:
    """The record of training spelt layers with letters too.

    >>> _in_words("flow ulul with more layers, neural prior")
    'flow of 2 saturation and 2 linear layers with more layers, neural prior'
    """

    def spelt(letters: re.Match[str]) -> str:
        kinds = listed(f"{count} {_WORDS[letter]}" for letter, count in Counter(letters[1]).items())
        return f"flow of {kinds} {'layers' if len(letters[1]) > 1 else 'layer'}"

    return re.sub(r"^flow ([lusap]+)\b", spelt, description)
