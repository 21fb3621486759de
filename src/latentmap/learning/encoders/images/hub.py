"""A pretrained network, from the Hugging Face hub or a folder. Only safetensors are loaded, and no code is fetched."""

from __future__ import annotations

import hashlib
import importlib.util
import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from latentmap.errors import LatentmapError, Place, listed
from latentmap.stats.matrices import Array

_CONFIG, _PREPROCESSOR, _PROCESSOR = "config.json", "preprocessor_config.json", "processor_config.json"
# Each layer of these is a map of (channels, height, width), or a row of tokens that ends with the patches. Others put
# channels last, or add tokens for detected objects, and would be averaged wrongly.
ARCHITECTURES = (
    *("beit", "data2vec-vision", "deit", "dinov2", "dinov2_with_registers", "dinov3_vit", "ijepa", "vit", "vit_mae"),
    *("vit_msn", "blip", "chinese_clip", "clip", "metaclip_2", "siglip", "focalnet", "swin", "swinv2", "bit"),
    *("convnext", "convnextv2", "cvt", "dinov3_convnext", "efficientnet", "mobilenet_v1", "mobilenet_v2"),
    *("mobilevit", "mobilevitv2", "poolformer", "pvt_v2", "regnet", "resnet", "segformer"),
)
_SMALLEST_SIDES = {"swin": 224, "mobilevitv2": 64}  # their last layers need a whole window
_WEIGHTS = ("model.safetensors", "model-*.safetensors")
_USUAL_SIDE = 224
_USUAL_STEP = 32  # the pixels that a convolutional network's last layer takes together
_FEWEST_PATCHES = 4  # along the longer side
_PIXELS_AT_ONCE = 200_000
_EXAMPLE = "name a network for images in the format of `transformers`, such as facebook/dinov2-small"


@dataclass(frozen=True)
class Weights:
    """Which network, and how it wants its input.

    Attributes:
        name: Its name on the hub, or its folder.
        revision: The commit on the hub.
        sha256: The checksum of its files.
        colours: What its processor makes of a black pixel, and then of each channel at its brightest. Model folders
            of format 2 lack this.
    """

    name: str
    revision: str | None
    sha256: str
    colours: tuple[tuple[float, ...], ...] | None = None

    @classmethod
    def named(cls, name: str) -> Weights:
        """Those in the folder `name`, or else the hub's newest."""
        _require_extra()
        is_local = Path(name).expanduser().is_dir()
        folder = Path(name).expanduser().resolve() if is_local else _downloaded(name, None)
        checksum = _checksum(folder, name)
        with _explained(name):
            config = _loadable_config(folder, name)
            if (architecture := config["model_type"]).removesuffix("_vision_model") not in ARCHITECTURES:
                cause = f"latentmap does not know how to read the layers of the architecture {architecture!r}"
                raise LatentmapError(cause, _EXAMPLE, Place(name))
            colours = _processed_colours(folder, config.get("num_channels", 3))
        return cls(str(folder) if is_local else name, None if is_local else folder.name, checksum, colours)

    def folder(self) -> Path:
        """Where these very weights are."""
        _require_extra()
        folder = _downloaded(self.name, self.revision) if self.revision else Path(self.name)
        if not folder.is_dir() or _checksum(folder, self.name) != self.sha256:
            cause = "the network with which this model was fitted has been moved or changed"
            raise LatentmapError(cause, "put its files back here, or fit again", Place(self.name))
        return folder


class Network:
    """Gives for each layer the mean of its features over the image. It ignores the network's head."""

    def __init__(self, weights: Weights) -> None:
        self.name, folder = weights.name, weights.folder()
        with _explained(self.name):
            self._module = _loaded(folder, self.name)
            self._config = self._module.config
            self._channels = getattr(self._module.config, "num_channels", 3)
            colours = torch.tensor(weights.colours or _colours_of_format_2(folder, self._channels))
        self._black, self._per_channel = colours[0], colours[1:] - colours[0]
        takes_any_size = "interpolate_pos_encoding" in inspect.signature(self._module.forward).parameters
        self._options: dict[str, Any] = {"interpolate_pos_encoding": True} if takes_any_size else {}

    def size_for(self, shape: tuple[int, int, int]) -> tuple[int, int]:
        """The nearest size in whole patches. Enlarging adds only time, and reducing is for images above 224 pixels."""
        step = self._patch or 1
        smallest = max(_FEWEST_PATCHES * step, _SMALLEST_SIDES.get(self._config.model_type, _USUAL_STEP))
        scale = np.clip(max(shape[:2]), smallest, _USUAL_SIDE) / max(shape[:2])
        height, width = (max(round(side * scale / step), 1) * step for side in shape[:2])
        return height, width

    @torch.no_grad()
    def layers(self, pixels: Array, device: torch.device | str = "cpu") -> list[Array]:
        """(images, features) for each layer, of (images, height, width, channels) between 0 and 1.

        The channels of an image that is not in colour pass through the network one by one, as grey images.
        """
        views = torch.from_numpy(pixels).float()
        if views.shape[3] != self._channels:
            views = views.movedim(3, 1).flatten(0, 1)[..., None].expand(-1, -1, -1, self._channels)
        found = []
        with _explained(self.name):
            for batch in views.split(max(_PIXELS_AT_ONCE // views[0, ..., 0].numel(), 1)):
                inputs = (self._black + batch @ self._per_channel).permute(0, 3, 1, 2).to(device)
                if self._config.model_type == "vit_mae":  # which shuffles the patches by this noise
                    self._options["noise"] = torch.arange(self._patches(inputs), device=device).repeat(len(batch), 1)
                outputs = self._module.to(device)(pixel_values=inputs, output_hidden_states=True, **self._options)
                found.append([self._pooled(state, inputs).cpu() for state in outputs.hidden_states])
        return [torch.cat(layer).reshape(len(pixels), -1).numpy() for layer in zip(*found, strict=True)]

    @property
    def _patch(self) -> int | None:
        return int(np.max(getattr(self._config, "patch_size", None) or 0)) or None

    def _pooled(self, state: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        if state.ndim == 4:
            return state.mean((2, 3))
        # A transformer's patches come last, after any tokens that stand for the whole image.
        return state[:, -self._patches(inputs) :].mean(1)

    def _patches(self, inputs: torch.Tensor) -> int:
        return inputs[0, 0].numel() // (self._patch or 1) ** 2


def _processed_colours(folder: Path, channels: int) -> tuple[tuple[float, ...], ...]:
    """A processor scales, normalises and reorders channels. All that is linear, so plain images show what it does.

    Passing the user's images through it would round them to 8 bits, and crop them.
    """
    import transformers

    colours = np.eye(channels + 1, channels, -1)
    if not any((folder / name).exists() for name in (_PREPROCESSOR, _PROCESSOR)):
        return tuple(map(tuple, (2 * colours - 1).tolist()))
    images = [np.tile((255 * colour).astype(np.uint8), (_USUAL_SIDE, _USUAL_SIDE, 1)) for colour in colours]
    with _quiet(transformers.logging):
        processor = transformers.AutoImageProcessor.from_pretrained(
            folder, trust_remote_code=False, local_files_only=True
        )
        processed = processor(images, input_data_format="channels_last", return_tensors="pt")["pixel_values"]
    return tuple(map(tuple, processed[:, :, processed.shape[2] // 2, processed.shape[3] // 2].tolist()))


def _colours_of_format_2(folder: Path, channels: int) -> list[list[float]]:
    """Those models were fitted with only these two settings, so no others may apply to them."""
    path = folder / _PREPROCESSOR
    stated = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    stated = stated if stated.get("do_normalize", True) else {}
    mean, spread = (np.array(stated.get(key, 0.5)) for key in ("image_mean", "image_std"))
    return list(((np.eye(channels + 1, channels, -1) - mean) / spread).tolist())


def _require_extra() -> None:
    if importlib.util.find_spec("transformers") is None:
        cause = "a pretrained encoder needs transformers, which comes with the `pretrained` extra"
        raise LatentmapError(cause, 'in the latentmap checkout, run: pip install ".[learn,pretrained]"')


def _downloaded(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    wanted = [_CONFIG, _PREPROCESSOR, _PROCESSOR, *_WEIGHTS, "model.safetensors.index.json"]
    if revision:  # a commit never changes, so a copy in the cache needs no connection
        with suppress(OSError):
            return Path(snapshot_download(name, revision=revision, allow_patterns=wanted, local_files_only=True))
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=wanted))
    except Exception as error:
        cause = f"there is no such folder, and the download failed: {_first_line(error)}"
        fix = (
            "check the name (such as facebook/dinov2-small) and the connection; or download the network elsewhere, "
            "with `hf download NAME --local-dir FOLDER`, and name that folder"
        )
        raise LatentmapError(cause, fix, Place(name)) from None


def _checksum(folder: Path, name: str) -> str:
    weights = sorted(path for pattern in _WEIGHTS for path in folder.glob(pattern))
    if not weights or not (folder / _CONFIG).is_file():
        cause = f"this network has no {'model.safetensors' if not weights else _CONFIG}"
        raise LatentmapError(cause, f"{_EXAMPLE}; pickled weights can run code, and are never loaded", Place(name))
    whole = hashlib.sha256()
    with _explained(name):
        for path in filter(Path.exists, [folder / _CONFIG, folder / _PREPROCESSOR, *weights]):
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def _loadable_config(folder: Path, name: str) -> Any:
    import transformers

    config = json.loads((folder / _CONFIG).read_text(encoding="utf-8"))
    if config.get("model_type") not in transformers.CONFIG_MAPPING:
        raise LatentmapError(
            "this network needs code that is not in transformers, and none is run", _EXAMPLE, Place(name)
        )
    # Each of these would have `transformers` load other files than those checked, or fetch a kernel.
    if {"transformers_weights", "quantization_config"} & set(config) or (folder / "adapter_config.json").exists():
        raise LatentmapError("quantised networks and adapters are not loaded", _EXAMPLE, Place(name))
    return config


def _loaded(folder: Path, name: str) -> Any:
    import transformers

    is_masked = _loadable_config(folder, name)["model_type"] == "vit_mae"
    whole_image: dict[str, Any] = {"mask_ratio": 0.0} if is_masked else {}
    with _quiet(transformers.logging):
        module, report = transformers.AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            attn_implementation="eager",
            dtype=torch.float32,
            output_loading_info=True,
            **whole_image,
        )
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise LatentmapError(f"the weights lack {listed(missing, most=2)}", "download them again", Place(name))
    module = getattr(module, "vision_model", module)  # the half for images, where there is one for text too
    return module.eval().requires_grad_(False)


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """`transformers` would list the head's weights as unexpected."""
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except LatentmapError:
        raise
    except Exception as error:
        raise LatentmapError(f"this network cannot be used: {_first_line(error)}", _EXAMPLE, Place(name)) from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
