"""The encoder that reads one layer of a pretrained network. It cannot draw images."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NoReturn

import numpy as np
import torch

from latentmap.data.images import Images
from latentmap.errors import LatentmapError
from latentmap.learning.encoders.images.directions import reduced
from latentmap.learning.encoders.images.frame import Frame, Framed, chosen_pieces
from latentmap.learning.encoders.images.hub import Network, Weights
from latentmap.learning.training.journal import Journal
from latentmap.learning.training.preparation import Prepared
from latentmap.learning.training.rows import TrainingRows
from latentmap.stats.matrices import Array, slices

SHARE_OF_FIT = 0.8
_CHOOSING_IMAGES = 6000  # all their layers are held in memory
_IMAGES_A_STEP = 128
_REMEMBERED = 200_000  # images


@dataclass(frozen=True, eq=False)
class PretrainedEncoder(Framed):
    """numbers = (the mean features of `layer` − centre) · projection. Layer 0 is the network's first embedding."""

    weights: Weights
    layer: int
    centre: Array
    projection: Array
    can_decode = False

    @property
    def size(self) -> int:
        return int(self.projection.shape[1])

    def encode(self, features: Images) -> Array:
        return np.vstack([self._numbers(piece) for piece in features.pieces()])

    def decode(self, numbers: Array) -> Array:
        self.require_drawing()

    def redraw(self, features: Images, numbers: Array) -> Array:
        self.require_drawing()

    def require_drawing(self) -> NoReturn:
        raise LatentmapError(
            f"this model reads images with the pretrained network {self.weights.name}, and cannot draw any",
            "`report` shows real images along each factor; to edit or sample, fit again without --encoder",
        )

    def _numbers(self, images: Images) -> Array:
        """An evaluation asks for the same images several times, and the network is slow."""
        pixels = self.frame.stretched(images, self._network.size_for(self.frame.shape))
        keys = [hashlib.sha256(image.tobytes()).digest() for image in pixels]
        if len(self._remembered) > _REMEMBERED:
            self._remembered.clear()
        if new := [number for number, key in enumerate(keys) if key not in self._remembered]:
            numbers = (self._network.layers(pixels[new])[self.layer] - self.centre) @ self.projection
            self._remembered.update(zip((keys[number] for number in new), numbers, strict=True))
        return np.stack([self._remembered[key] for key in keys])

    @cached_property
    def _network(self) -> Network:
        return Network(self.weights)

    @cached_property
    def _remembered(self) -> dict[bytes, Array]:
        return {}


def fit_pretrained(
    weights: Weights, frame: Frame, prepared: Prepared, journal: Journal
) -> tuple[PretrainedEncoder, TrainingRows, Array]:
    """The encoder, every image as its numbers, and each layer's evidence. No image passes through the network twice."""
    index, work = prepared.rows([]), _Embedding(weights, frame, prepared, journal)
    choosing = np.sort(index.chosen(_CHOOSING_IMAGES))
    others = np.setdiff1d(np.arange(len(index.parts)), choosing)
    journal.expect(len(index.parts), until=SHARE_OF_FIT)

    chosen = work.once("layer", partial(work.choice, choosing, index.regimes[choosing]))
    encoder = PretrainedEncoder(
        frame, weights, int(chosen["evidence"].argmax()), chosen["centre"], chosen["projection"]
    )
    numbers = np.empty((len(index.parts), encoder.size))
    numbers[choosing] = chosen["numbers"]
    for number, part in enumerate(slices(len(others), _CHOOSING_IMAGES)):
        numbers[others[part]] = work.once(f"images {number}", partial(work.numbers, encoder, others[part]))["numbers"]
    return encoder, prepared.rows([numbers]), chosen["evidence"]


class _Embedding:
    """The work of the first process, which alone has the images."""

    def __init__(self, weights: Weights, frame: Frame, prepared: Prepared, journal: Journal) -> None:
        self.weights, self.frame, self.prepared, self.journal = weights, frame, prepared, journal

    def once(self, name: str, work: Callable[[], dict[str, Array]]) -> dict[str, Array]:
        """From the checkpoint, or else computed and kept. All processes get the result."""
        if (kept := self.journal.recall(name)) is not None:
            return {key: value.numpy() for key, value in kept.items()}
        scratch, own = self.prepared.scratch, work() if self.journal.cluster.leads else {}
        shared = {
            key: np.array(scratch.mapped(f"{name} {key}", [own[key]] if own else [], rows))
            for key, rows in scratch.shared([(key, len(value)) for key, value in own.items()])
        }
        self.journal.record(name, {key: torch.from_numpy(value) for key, value in shared.items()})
        return shared

    def choice(self, rows: Array, regimes: Array) -> dict[str, Array]:
        """The layer whose changing directions tell unseen images' regimes best."""
        layers = [np.vstack(pieces) for pieces in zip(*self._layers(rows), strict=True)]
        self.journal.advance("choosing the layer", 0)
        size = sum(self.prepared.study.dims.values())
        found = [reduced(layer, regimes, size) for layer in layers]
        evidence = np.array([one.evidence for one in found])
        if not np.isfinite(evidence).any():
            cause = f"no layer of {self.weights.name} varies in as many directions as the study has, {size}"
            raise LatentmapError(cause, "give more images, or name a larger network")
        centre, projection, _ = found[evidence.argmax()]
        numbers = (layers[evidence.argmax()] - centre) @ projection
        return {"evidence": evidence, "centre": centre, "projection": projection, "numbers": numbers}

    def numbers(self, encoder: PretrainedEncoder, rows: Array) -> dict[str, Array]:
        pieces = [(layers[encoder.layer] - encoder.centre) @ encoder.projection for layers in self._layers(rows)]
        return {"numbers": np.vstack(pieces)}

    def _layers(self, rows: Array) -> Iterator[list[Array]]:
        size = self._network.size_for(self.frame.shape)
        for part in slices(len(rows), _IMAGES_A_STEP):
            for piece in chosen_pieces(self.prepared, rows[part]):
                yield self._network.layers(self.frame.stretched(piece, size), self.journal.cluster.device)
                self.journal.advance("embedding the images", len(piece))

    @cached_property
    def _network(self) -> Network:
        return Network(self.weights)
