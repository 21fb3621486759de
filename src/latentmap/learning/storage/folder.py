"""The two files of a model, and how one pair replaces another without a moment at which neither is whole."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch

from latentmap import files, limits
from latentmap.errors import LatentmapError, Place
from latentmap.learning.parts import Parts
from latentmap.learning.storage import format_1, format_2, format_3
from latentmap.learning.training.torch_state import seeded
from latentmap.study import Study
from latentmap.version import __version__

DESCRIPTION, WEIGHTS, CHECKPOINT = "model.json", "weights.safetensors", "checkpoint.safetensors"
_NEXT_WEIGHTS = "weights.next.safetensors"
FILES = (DESCRIPTION, WEIGHTS, CHECKPOINT, _NEXT_WEIGHTS)
_STUDY_FILES = ("file", "graph_file")
_READERS = {1: format_1.read, 2: format_2.read, 3: format_3.read}


def save(parts: Parts, folder: Path) -> None:
    """The new weights wait under another name until the description that names them is in place."""
    study = parts.whole_study.to_dict(folder=folder)
    data = {name: entry.pop("data") for name, entry in study["datasets"].items() if "data" in entry}
    located = {"data": data, "shared_data": study.pop("data", None), "saved_in": str(folder.resolve())}
    located["study_files"] = {key: _from(folder, path) for key in _STUDY_FILES if (path := getattr(parts.study, key))}
    located["inputs"] = [_from(folder, path) for path in parts.inputs]
    model, tensors = format_3.written(parts, study)
    fitted = (value for place, value in tensors.items() if not place.startswith("summary."))  # which may have gaps
    if not all(bool(value.isfinite().all()) for value in fitted):
        raise LatentmapError("the fit gave numbers that are not finite", "run `latentmap check` on the study")
    weights = safetensors.torch.save(tensors)
    content = {"format": format_3.FORMAT, "written_by": __version__, "model": model}
    content |= {"sha256": _digest(content, weights)} | (located if parts.reads else {})
    _finish_interrupted_save(folder)
    files.write_bytes(folder / _NEXT_WEIGHTS, weights)
    files.write_text(folder / DESCRIPTION, json.dumps(content) + "\n")
    (folder / _NEXT_WEIGHTS).replace(folder / WEIGHTS)


def load(folder: Path) -> Parts:
    place = Place(str(folder))
    if not (folder / DESCRIPTION).is_file():
        if (folder / CHECKPOINT).exists():
            raise LatentmapError("this fit was interrupted", "run the same `fit` again, with --resume", place)
        cause = f"this is not a model folder: it has no {DESCRIPTION}"
        raise LatentmapError(cause, "name what `fit --out` wrote", place)
    try:
        content = _description(folder)
        if content["format"] > format_3.FORMAT:
            raise LatentmapError("this model was written by a newer latentmap", "upgrade latentmap", place)
        weights = _named_weights(content, folder / _NEXT_WEIGHTS) or _named_weights(content, folder / WEIGHTS)
        if weights is None:
            raise ValueError("its weights are missing, or its files do not match their checksum")
        with seeded(0):
            parts = _READERS[content["format"]](
                content["model"], _study(content, folder), safetensors.torch.load(weights)
            )
        starts = (folder, Path(content.get("saved_in", folder)))
        inputs = {(start / path).resolve() for start in starts for path in content.get("inputs", ())}
        return replace(parts, inputs=tuple(sorted(inputs)))
    except LatentmapError:
        raise
    except Exception as error:
        cause = f"the model folder is damaged ({type(error).__name__}: {str(error)[:200]})"
        raise LatentmapError(cause, "restore it from a copy, or fit again", place) from None


def _description(folder: Path) -> Any:
    return json.loads(files.read_bytes(folder / DESCRIPTION, 8 * limits.TEXT_BYTES))


def _named_weights(content: dict[str, Any], path: Path) -> bytes | None:
    weights = files.read_bytes(path) if path.exists() else None
    return weights if weights is not None and content["sha256"] == _digest(content, weights) else None


def _finish_interrupted_save(folder: Path) -> None:
    if (folder / _NEXT_WEIGHTS).exists():
        with suppress(ValueError, KeyError, TypeError):  # a damaged description names no weights
            if _named_weights(_description(folder), folder / _NEXT_WEIGHTS):
                (folder / _NEXT_WEIGHTS).replace(folder / WEIGHTS)


def _digest(content: dict[str, Any], weights: bytes) -> str:
    order_counts = content["format"] == 1
    return hashlib.sha256(json.dumps(content["model"], sort_keys=not order_counts).encode() + weights).hexdigest()


def _study(content: dict[str, Any], folder: Path) -> Study:
    """Data is looked for from where the folder is, and then from where it was saved."""
    study, data = content["model"]["study"], content.get("data", {})
    order = content["model"].get("order", {})  # a tool may have sorted the keys
    study = study | {key: {name: study[key][name] for name in names} for key, names in order.items()}
    datasets = {name: entry | {"data": data.get(name)} for name, entry in study["datasets"].items()}
    located = study | {"datasets": datasets, "data": content.get("shared_data")}
    for start in (folder, Path(content.get("saved_in", folder)), folder):
        found = Study.from_dict(located, folder=start)
        found = Study.from_dict(found.to_dict())  # resolves "..", even out of a folder that is gone
        if all(path.exists() for path in found.reads):
            break
    # Only so that no output replaces them.
    return replace(found, **{key: (start / path).resolve() for key, path in content.get("study_files", {}).items()})


def _from(folder: Path, path: Path) -> str:
    folder, path = folder.resolve(), path.resolve()
    return (Path(os.path.relpath(path, folder)) if folder.drive == path.drive else path).as_posix()
