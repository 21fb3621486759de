"""The model folder: model.json and weights.safetensors. docs/formats.md describes it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from latentmap import files, limits
from latentmap.data.rows import Array
from latentmap.errors import LatentmapError, Place
from latentmap.learning.autoencoder import Autoencoder
from latentmap.learning.conditionals import Structure
from latentmap.learning.front import Front, Pictures
from latentmap.learning.network import Architecture, Network, seeded
from latentmap.learning.prior import Prior
from latentmap.learning.tabular import Columns
from latentmap.study import Study
from latentmap.version import __version__

FORMAT = 1
DESCRIPTION, WEIGHTS, CHECKPOINT = "model.json", "weights.safetensors", "checkpoint.safetensors"
_NETWORKS = ("network", "second", "free")


@dataclass(frozen=True, eq=False)
class Parts:
    """All that a model consists of.

    `mechanisms` gives each latent's conditional on its parents alone. `second` and `free` are kept
    for `evaluate` to compare with. `seen` holds the fingerprints of the rows that shaped the model.
    The flow's output, less `centre` and over `spread`, is what users get.
    """

    study: Study
    front: Front
    network: Network
    mechanisms: Prior
    second: Network | None
    free: Network | None
    centre: Array
    spread: Array
    seen: Array
    training: dict[str, Any]

    def __post_init__(self) -> None:
        for module in self.modules().values():
            module.cpu().double().requires_grad_(False)

    def modules(self) -> dict[str, nn.Module]:
        named = {name: getattr(self, name) for name in (*_NETWORKS, "mechanisms")}
        named["autoencoder"] = self.front.pictures and self.front.pictures.autoencoder
        return {name: module for name, module in named.items() if module is not None}


def save(parts: Parts, folder: Path) -> None:
    arrays = {f"columns.{name}": array for name, array in parts.front.columns.arrays().items()}
    arrays |= {"centre": parts.centre, "spread": parts.spread, "seen": parts.seen}
    tensors = {name: torch.from_numpy(np.array(array, order="C")) for name, array in arrays.items()}
    for name, module in parts.modules().items():  # trained in single precision, so nothing is lost
        tensors |= {f"{name}.{key}": _single(value) for key, value in module.state_dict().items()}
    if not all(bool(value.isfinite().all()) for value in tensors.values()):
        raise LatentmapError("the fit gave numbers that are not finite", "run `latentmap check` on the study")
    weights, pictures = safetensors.torch.save(tensors), parts.front.pictures
    study = parts.study.to_dict(folder=folder)
    data = {name: entry.pop("data") for name, entry in study["datasets"].items() if "data" in entry}
    networks = {name: getattr(parts, name) for name in _NETWORKS if getattr(parts, name) is not None}
    model = {
        "study": study,
        "features": parts.front.features,
        "pictures": pictures and {"shape": pictures.autoencoder.shape, "low": pictures.low, "high": pictures.high},
        "networks": {name: asdict(n.architecture) | {"prior": _described(n.prior)} for name, n in networks.items()},
        "mechanisms": _described(parts.mechanisms),
        "training": parts.training,
    }
    header = {"format": FORMAT, "written_by": __version__, "sha256": _digest(model, weights)}
    located = {"data": data, "saved_in": str(folder.resolve())} if data else {}
    # Both files are whole before either replaces an earlier one.
    with files.atomic(folder / DESCRIPTION) as description, files.atomic(folder / WEIGHTS) as scratch:
        description.write_text(json.dumps(header | located | {"model": model}) + "\n")
        scratch.write_bytes(weights)


def load(folder: Path) -> Parts:
    place = Place(str(folder))
    if not (folder / DESCRIPTION).is_file():
        if (folder / CHECKPOINT).exists():
            raise LatentmapError("this fit was interrupted", "run the same `fit` again, with --resume", place)
        raise LatentmapError(
            f"this is not a model folder: it has no {DESCRIPTION}", "name what `fit --out` wrote", place
        )
    text, weights = (files.read_bytes(folder / DESCRIPTION, 8 * limits.TEXT_BYTES), files.read_bytes(folder / WEIGHTS))
    try:
        content = json.loads(text)
        if content["format"] > FORMAT:
            raise LatentmapError("this model was written by a newer latentmap", "upgrade latentmap", place)
        if content["sha256"] != _digest(content["model"], weights):
            raise ValueError("its files do not match their checksum")
        with seeded(0):
            return _assembled(content["model"], _study(content, folder), safetensors.torch.load(weights))
    except LatentmapError:
        raise
    except Exception as error:
        cause = f"the model folder is damaged ({type(error).__name__}: {str(error)[:200]})"
        raise LatentmapError(cause, "restore it from a copy, or fit again", place) from None


def _assembled(model: dict[str, Any], study: Study, tensors: dict[str, Tensor]) -> Parts:
    columns = Columns(**{field.name: tensors[f"columns.{field.name}"].numpy() for field in fields(Columns)})
    networks: dict[str, Any] = dict.fromkeys(_NETWORKS)
    for name, described in model["networks"].items():
        architecture = Architecture(described["layers"], described["knots"], described["hidden"])
        limits.require_at_most(len(architecture.layers) * max(architecture.knots, architecture.hidden), 20_000, "units")
        networks[name] = Network(architecture, architecture.build(columns.size), _prior(described["prior"]))
    pictures = None
    if about := model["pictures"]:
        pictures = Pictures(Autoencoder(tuple(about["shape"]), len(columns.centre)), about["low"], about["high"])
    front = Front(columns, model["features"] and tuple(model["features"]), pictures)
    arrays: dict[str, Any] = {name: tensors[name].numpy() for name in ("centre", "spread", "seen")}
    parts = Parts(
        study, front, mechanisms=_prior(model["mechanisms"]), training=model["training"], **networks, **arrays
    )
    for name, module in parts.modules().items():
        module.load_state_dict({key: tensors[f"{name}.{key}"] for key in module.state_dict()})
    return parts


def _study(content: dict[str, Any], folder: Path) -> Study:
    """Data is looked for from where the folder is, and then from where it was saved."""
    study, data = content["model"]["study"], content.get("data", {})
    located = study | {
        "datasets": {name: entry | {"data": data.get(name)} for name, entry in study["datasets"].items()}
    }
    for start in (folder, Path(content.get("saved_in", folder)), folder):
        found = Study.from_dict(located, folder=start)
        found = Study.from_dict(found.to_dict())  # resolves "..", even out of a folder that is gone
        if all(dataset.data is None or dataset.data.file.exists() for dataset in found.datasets.values()):
            break
    return found


def _described(prior: Prior) -> dict[str, Any]:
    return asdict(prior.structure) | {"hidden": prior.hidden}


def _prior(described: dict[str, Any]) -> Prior:
    limits.require_at_most(described["hidden"], 1000, "units")
    contexts, table = (tuple(map(tuple, described[key])) for key in ("contexts", "table"))
    return Prior(Structure(tuple(described["targets"]), contexts, table), described["hidden"])


def _single(value: Tensor) -> Tensor:
    return (value.float() if value.is_floating_point() else value).clone().contiguous()


def _digest(model: dict[str, Any], weights: bytes) -> str:
    return hashlib.sha256(json.dumps(model).encode() + weights).hexdigest()
