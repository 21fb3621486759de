"""What an instrument adds to a mixture of latents: batch effects, and sensor noise or the chance of counting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from latentmap.stats.matrices import Array, slices

_LEVELS = np.array(["a", "b", "c"])
_BATCH_EFFECT = 0.5  # of a feature's standard deviation
_GAINS = (0.2, 0.9)  # the spread of a feature's log rate lies between these
_SPREAD_OF_ABUNDANCE, _SPREAD_OF_TOTALS = 1.2, 0.35  # of their logarithms
_SHAPES = (3, 20)  # of the gamma law; its inverse is a feature's overdispersion
_ROWS_AT_ONCE = 2048


class Batches:
    """Each covariate has three levels, which rows take at random. A level moves every feature."""

    def __init__(self, names: Sequence[str], spread: Array, random: np.random.Generator) -> None:
        shape = (len(_LEVELS), len(spread))
        self.effects = {name: _BATCH_EFFECT * spread * random.standard_normal(shape) for name in names}

    def draw(self, rows: int, random: np.random.Generator) -> dict[str, Array]:
        return {name: random.choice(_LEVELS, rows) for name in self.effects}

    def added(self, clean: Array, levels: dict[str, Array]) -> Array:
        return sum((self.effects[name][np.searchsorted(_LEVELS, column)] for name, column in levels.items()), clean)


class Sensors:
    """Adds normal noise, of its own size for each feature."""

    def __init__(self, spread: Array) -> None:
        self.spread = spread

    def read(self, clean: Array, random: np.random.Generator) -> Array:
        return np.asarray(clean + self.spread * random.standard_normal(clean.shape))

    def expected(self, clean: Array) -> Array:
        return clean


class Counter:
    """Negative binomial counts, as a sequencer gives them. The mixture sets the log rates.

    Features differ widely in abundance and rows in their total, whose median is `depth`.
    """

    def __init__(self, reference: Array, depth: float, random: np.random.Generator) -> None:
        size = reference.shape[1]
        self.depth, self.centre = depth, reference.mean(axis=0)
        self.gain = random.uniform(*_GAINS, size) / reference.std(axis=0)
        self.abundance = random.normal(0, _SPREAD_OF_ABUNDANCE, size)
        self.shape = random.uniform(*_SHAPES, size)

    def read(self, clean: Array, random: np.random.Generator) -> Any:
        pieces = []
        for part in slices(len(clean), _ROWS_AT_ONCE):
            rates = self.expected(clean[part])
            depths = random.lognormal(0, _SPREAD_OF_TOTALS, (len(rates), 1))
            rates *= depths * random.gamma(self.shape, 1 / self.shape, rates.shape)
            pieces.append(sparse.csr_array(random.poisson(rates).astype(np.int32)))
        return sparse.vstack(pieces, format="csr")

    def expected(self, clean: Array) -> Array:
        return np.asarray(self.depth * softmax(self.abundance + self.gain * (clean - self.centre), axis=1))
