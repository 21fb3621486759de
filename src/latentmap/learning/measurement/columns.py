"""From raw columns to the flow's input, and back.

Heavy tails are tamed, columns standardised, and those that add nothing dropped. With more features
than latents, what is left beyond sensor noise becomes an extra block that never changes.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from latentmap.learning.measurement.protocol import require_directions
from latentmap.stats.curved import normal_scores
from latentmap.stats.matrices import Array

_MOST_EXTRA = 16
_UNITS, _SIZE_OF_UNITS = 200, 0.01
_ROWS_FOR_A_TAIL = 5000
_HEAVY_TAIL = 6  # a column's reach, in spans of its middle 80%; a normal one's is 3
_FAR_OUT = 10  # in spans of a column's middle 98%
_ROUNDING = 2e-6  # of a column's spread: what a text file with six digits leaves of an exact sum
_OWN_SHARE = 0.25  # of a direction's variance that the first ones must leave unexplained
_ABOVE_THE_FLOOR, _FEWEST_FOR_A_FLOOR = 4, 5  # a multiple of the median variance, and a number of directions
_FEW_DIRECTIONS = 10  # beyond the latents; so few are all kept, once one of them is signal
_LARGEST_EXPONENT = 700  # that double precision can take


@dataclass(frozen=True, eq=False)
class Columns:
    """code = ((tamed(x) − centre) / spread) · projection

    Where `tail_width` is positive, tamed(x) = asinh((x − tail_centre) / tail_width). `step` is the grid
    of a column of whole numbers. `decoder` regresses the standardised columns on the code and on its
    random `units`, and leaves a `residual` spread.
    """

    tail_centre: Array
    tail_width: Array
    step: Array
    centre: Array
    spread: Array
    projection: Array
    units: Array
    decoder: Array
    residual: Array

    @classmethod
    def fit(cls, sample: Array, least: int, random: np.random.Generator) -> Columns:
        """`least` is the number of latent coordinates."""
        step = np.array([_grid(column) for column in sample.T])
        x = sample + step * random.uniform(-0.5, 0.5, sample.shape)
        tail_centre, tail_width = np.array([_taming(column[:: len(x) // _ROWS_FOR_A_TAIL + 1]) for column in x.T]).T
        tamed, is_varied = _tamed(x, tail_centre, tail_width), np.ptp(sample, axis=0) > 0
        centre = np.where(is_varied, tamed.mean(axis=0), sample[0])
        spread = np.where(is_varied, tamed.std(axis=0), 1)
        standard = (tamed - centre) / spread
        projection = _projection(standard, _independent(sample), least, random)
        size = projection.shape[1]
        units = _units(size, random) if size < is_varied.sum() else np.zeros((size + 1, 0))
        decoder, residual = _regression(_basis(standard @ projection, units), standard)
        return cls(tail_centre, tail_width, step, centre, spread, projection, units, decoder, residual)

    @property
    def size(self) -> int:
        return int(self.projection.shape[1])

    @property
    def has_sensor_axes(self) -> bool:
        return bool(((self.projection != 0).sum(axis=0) == 1).all())

    def encode(self, x: Array, dither: np.random.Generator | None = None) -> Array:
        """With `dither`, whole numbers are spread over their cells, or the density would collapse onto them."""
        if dither is not None and self.step.any():
            x = x + self.step * dither.uniform(-0.5, 0.5, x.shape)
        return np.asarray(self._standardised(x) @ self.projection)

    def moved(self, x: Array, code: Array) -> Array:
        """The rows with their code replaced, and all that the code leaves out kept."""
        change = (_basis(code, self.units) - _basis(self.encode(x), self.units)) @ self.decoder
        return self._raw(self._standardised(x) + change)

    def decode(self, code: Array, random: np.random.Generator | None = None) -> Array:
        """With `random`, as a sensor would give them: with noise, and in whole numbers where it gives those."""
        standard = _basis(code, self.units) @ self.decoder
        if random is None:
            return self._raw(standard)
        x = self._raw(standard + self.residual * random.standard_normal(standard.shape))
        return np.where(self.step > 0, x.round(), x)

    def _standardised(self, x: Array) -> Array:
        return np.asarray((_tamed(np.asarray(x, float), self.tail_centre, self.tail_width) - self.centre) / self.spread)

    def _raw(self, standard: Array) -> Array:
        tamed = standard * self.spread + self.centre
        widened = np.sinh(tamed.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)) * self.tail_width + self.tail_centre
        return np.asarray(np.where(self.tail_width > 0, widened, tamed))


def _grid(column: Array) -> float:
    if np.any(column % 1) or np.abs(column).max() > 2**52:
        return 0
    return float(np.gcd.reduce((column - column[0]).astype(np.int64)))


def _tamed(x: Array, centre: Array, width: Array) -> Array:
    return np.where(width > 0, np.arcsinh((x - centre) / np.where(width > 0, width, 1)), x) if np.any(width) else x


def _taming(column: Array) -> tuple[float, float]:
    """The asinh that makes a heavy-tailed column most normal, or a width of 0 for none."""
    lowest, low, middle, high, highest = np.quantile(column, [0, 0.1, 0.5, 0.9, 1])
    reach = np.ptp(np.quantile(column, [0.002, 0.998])) + 2 * column.std()
    if high == low or reach < _HEAVY_TAIL * (high - low):
        return 0, 0
    scores = normal_scores(column)
    options = [(centre, (high - low) * 3.0**power) for centre in (middle, lowest, highest) for power in range(-7, 2)]
    return max(options, key=lambda option: np.corrcoef(np.arcsinh((column - option[0]) / option[1]), scores)[0, 1])


def _independent(sample: Array) -> Array:
    """The columns that are neither constant nor a sum of earlier ones, up to rounding."""
    varied = np.flatnonzero(np.ptp(sample, axis=0) > 0)
    low, high = np.quantile(sample[:, varied], [0.01, 0.99], axis=0)
    is_near = np.abs(sample[:, varied] - (low + high) / 2) <= _FAR_OUT * (high - low)
    is_usual = is_near[:, high > low].all(axis=1)
    usual = sample[is_usual if is_usual.mean() > 0.5 else slice(None)][:, varied]
    if len(varied) >= len(usual) or not len(varied):
        return varied
    spread = usual.std(axis=0)
    left = np.diag(np.linalg.qr((usual - usual.mean(axis=0)) / np.where(spread > 0, spread, 1), mode="r"))
    return np.asarray(varied[np.abs(left) / np.sqrt(len(usual)) > _ROUNDING])


def _projection(standard: Array, independent: Array, least: int, random: np.random.Generator) -> Array:
    """The `independent` columns themselves if all are signal, or else the principal components that are."""
    require_directions(len(independent), least)
    selection = np.eye(standard.shape[1])[:, independent]
    if len(independent) == least:
        return selection
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    variances, axes = variances[::-1][: len(independent)], axes[:, ::-1][:, : len(independent)]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    axes = axes / np.sqrt(np.maximum(variances, 1e-14))
    kept = list(range(least))
    components, beyond = standard @ axes[:, : least + 3 * _MOST_EXTRA], variances[least:]
    # Noise has a floor that many directions share. A curved surface has directions that the first ones predict.
    floor = _ABOVE_THE_FLOOR * np.median(beyond) if len(beyond) >= _FEWEST_FOR_A_FLOOR else 0
    left = _regression(_basis(components[:, :least], _units(least, random)), components[:, least:])[1] ** 2
    for number, share in enumerate(left):
        if share > _OWN_SHARE and share * beyond[number] > floor and len(kept) < least + _MOST_EXTRA:
            kept.append(least + number)
    is_all_signal = len(beyond) < _FEW_DIRECTIONS and len(kept) > least
    return selection if is_all_signal else axes[:, kept]


def _units(size: int, random: np.random.Generator) -> Array:
    return np.vstack([random.standard_normal((size, _UNITS)) / np.sqrt(size), random.standard_normal(_UNITS)])


def _basis(code: Array, units: Array) -> Array:
    return np.hstack([code, np.ones((len(code), 1)), _SIZE_OF_UNITS * np.tanh(code @ units[:-1] + units[-1])])


def _regression(basis: Array, targets: Array) -> tuple[Array, Array]:
    """The weights, and the spread that they leave. The small units make the ridge prefer the linear part."""
    gram = basis.T @ basis
    weights = np.linalg.solve(gram + (1e-5 + 1e-13 * len(basis)) * np.eye(len(gram)), basis.T @ targets)
    freedom = max(len(basis) - basis.shape[1], len(basis) / 10)
    return weights, np.sqrt(((targets - basis @ weights) ** 2).sum(axis=0) / freedom)
