"""A fitted model: encode, decode, edit and sample."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from latentmap import files
from latentmap.data.images import Images, as_bytes
from latentmap.data.rows import Array, slices
from latentmap.errors import LatentmapError, unknown
from latentmap.identification.result import DisentanglementMap, identify
from latentmap.learning import editing, storage
from latentmap.learning.conditionals import Structure, coordinates
from latentmap.learning.front import Input
from latentmap.learning.network import Network, surprise
from latentmap.learning.storage import Parts
from latentmap.study import Study, coordinate_names

Changes = Mapping[str, Any]
"""From a latent, or a coordinate such as "Rest.2", to a number, or to one for each row."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Get one from `fit` or `Model.load`. It computes on the CPU, in double precision.

    Wherever rows are asked for, an array, a DataFrame or the path of a file or image folder will do.
    """

    _parts: Parts

    @classmethod
    def load(cls, folder: files.PathLike) -> Model:
        return cls(storage.load(Path(folder)))

    def save(self, folder: files.PathLike, *, force: bool = False) -> None:
        files.require_unused(Path(folder), force)
        storage.save(self._parts, Path(folder))

    @property
    def study(self) -> Study:
        """The study as modelled: with any extra block, and each latent as large as it was learned."""
        return self._parts.study

    @cached_property
    def map(self) -> DisentanglementMap:
        return identify(self.study)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of `encode`'s columns."""
        return tuple(name for names in coordinate_names(self.study.dims).values() for name in names)

    @property
    def features(self) -> tuple[str, ...] | None:
        return self._parts.front.features

    @property
    def training(self) -> Mapping[str, Any]:
        """The settings, what was tried and chosen, the curves, and whether the fit was `finished`."""
        return self._parts.training

    def encode(self, rows: Any) -> Array:
        """(rows, coordinates). Over the training data, each column has mean 0 and variance 1."""
        return self._encoded(self._parts.front.read(rows).values)

    def decode(self, latents: Any) -> Array:
        """The inverse of `encode`: features, or images as bytes."""
        z = np.atleast_2d(np.asarray(latents, dtype=float))
        if z.shape[1:] != (len(self.columns),):
            raise LatentmapError(f"the latents have the shape {z.shape}", f"give (rows, {len(self.columns)})")
        return self._shown(self._parts.front.columns.decode(self._code(z)))

    def edit(
        self,
        rows: Any,
        *,
        dataset: str,
        set: Changes | None = None,
        shift: Changes | None = None,
        propagate: bool = True,
    ) -> Any:
        """The rows as they would have been, in their own form, had these latents been set or shifted.

        Each row keeps its noise, and the change flows on to descendants by the mechanisms of `dataset`.
        Without `propagate`, all other learned latents stay fixed. Values are in `encode`'s units.
        """
        given = self._parts.front.read(rows)
        edited, pictures = (self._edited(given, dataset, set or {}, shift or {}, propagate), self._parts.front.pictures)
        if pictures and isinstance(given.content, Images):
            return np.concatenate(
                [given.content.in_own_form(pictures.draw(edited[p])) for p in slices(len(edited), 256)]
            )
        if not hasattr(rows, "isetitem"):
            return edited.reshape(rows.shape) if isinstance(rows, np.ndarray) and not rows.dtype.names else edited
        frame = rows.copy()
        for position, values in zip(given.positions, edited.T, strict=True):
            frame.isetitem(position, values)
        return frame

    def unprotected(self, latents: Collection[str], *, dataset: str, propagate: bool = True) -> tuple[str, ...]:
        """The other true latents that an edit of these might move, since the map does not rule it out."""
        edited = {self._target(name)[0] for name in latents}
        reached = editing.propagation(self.study, dataset, edited) if propagate else {}
        return editing.unprotected(self.map.may_depend_on, {*edited, *reached})

    def sample(self, dataset: str, rows: int, *, seed: int = 0) -> Array:
        """New rows, or images as bytes, from the dataset's learned distribution."""
        return self._shown(self._sampled(dataset, rows, seed))

    def __repr__(self) -> str:
        return f"<Model of {', '.join(self.study.latents)}: {self.training['chosen']}>"

    # What follows serves `evaluate` and the writing of files.

    @property
    def _structure(self) -> Structure:
        return self._parts.network.prior.structure

    @property
    def _seen(self) -> Array:
        return self._parts.seen

    def _inspect(self, rows: Any, dataset: str) -> dict[str, Array]:
        """Row by row: the latents, their noise and the loss; and the same from the models kept for comparison."""
        parts, values = self._parts, self._parts.front.read(rows).values
        code, regime = parts.front.columns.encode(values, np.random.default_rng(0)), self._regime(dataset)

        def run(network: Network) -> tuple[Array, Array]:
            with torch.no_grad():
                noise, log_determinant = network(torch.from_numpy(code)[None], torch.tensor([regime]))
            return noise[0].T.numpy(), surprise(noise, log_determinant)[0].numpy()

        found = dict(zip(("noise", "loss"), run(parts.network), strict=True)) | {"latents": self._encoded(values)}
        if parts.free is not None:
            found["free_loss"] = run(parts.free)[1]
        if (second := parts.second) is not None:
            found["second"] = _by_slices(lambda x: second.flow(x)[0], parts.front.columns.encode(values))
        return found

    def _encoded(self, values: Array) -> Array:
        parts, flow = self._parts, self._parts.network.flow
        pieces = [_by_slices(lambda x: flow(x)[0], parts.front.columns.encode(values[p])) for p in slices(len(values))]
        return np.asarray((np.vstack(pieces) - parts.centre) / parts.spread)

    def _code(self, z: Array) -> Array:
        return _by_slices(self._parts.network.flow.inverse, z * self._parts.spread + self._parts.centre)

    def _shown(self, values: Array) -> Array:
        if (pictures := self._parts.front.pictures) is None:
            return values
        pixels = np.concatenate([as_bytes(pictures.draw(values[part])) for part in slices(len(values), 256)])
        return pixels[..., 0] if pixels.shape[3] == 1 else pixels

    @torch.no_grad()
    def _sampled(self, dataset: str, rows: int, seed: int) -> Array:
        if rows < 1 or seed < 0:
            raise LatentmapError("there is nothing to draw", "ask for 1 row or more, with a seed of 0 or more")
        network, regime, random = self._parts.network, self._regime(dataset), np.random.default_rng(seed)
        everything = range(len(self.columns))
        noise = random.standard_normal((rows, len(everything)))
        code = _by_slices(lambda e: network.flow.inverse(network.prior.from_noise(e, regime, e, everything)), noise)
        return self._parts.front.columns.decode(code, random)

    @torch.no_grad()
    def _edited(self, given: Input, dataset: str, set_to: Changes, shift: Changes, propagate: bool) -> Array:
        parts, before = self._parts, self._encoded(given.values)
        after, touched = before.copy(), dict[int, str]()
        self._regime(dataset)
        for is_shift, changes in ((False, set_to), (True, shift)):
            for name, value in changes.items():
                latent, columns = self._target(name)
                if touched.keys() & columns:
                    raise LatentmapError(f"{name!r} is edited twice", "either set it or shift it")
                after[:, columns] = _amount(name, value, before[:, columns].shape) + is_shift * before[:, columns]
                touched |= dict.fromkeys(columns, latent)
        if not touched:
            return np.array(given.values, dtype=float)
        old, new = (torch.from_numpy(z * parts.spread + parts.centre).T for z in (before, after))
        route = editing.propagation(self.study, dataset, touched.values()) if propagate else {}
        for latent, regime in route.items():
            noise = parts.mechanisms(old[None], torch.tensor([regime]))[0][0]
            new = parts.mechanisms.from_noise(noise, regime, new, coordinates(self.study.dims)[latent])
        edited = parts.front.columns.moved(given.values, _by_slices(parts.network.flow.inverse, new.T.numpy()))
        if not np.isfinite(edited).all():
            raise LatentmapError(
                "this edit goes too far beyond the data", "use smaller values: 1 is a standard deviation"
            )
        return edited

    def _target(self, name: str) -> tuple[str, list[int]]:
        for latent, span in coordinates(self.study.dims).items():
            if chosen := [i for i in span if name in (latent, self.columns[i])]:
                return latent, chosen
        raise unknown("latent", name, (*self.study.latents, *self.columns))

    def _regime(self, dataset: str) -> int:
        name = self.study.dataset(dataset).name
        return next(number for number, names in enumerate(self.study.regimes) if name in names)


@torch.no_grad()
def _by_slices(function: Callable[[Tensor], Tensor], rows: Array) -> Array:
    return np.vstack([function(torch.from_numpy(rows[part].T.copy())).T.numpy() for part in slices(len(rows))])


def _amount(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    try:
        amount = np.asarray(value, dtype=float)
        amount = np.broadcast_to(amount[:, None] if amount.ndim == 1 and shape[1] == 1 else amount, shape)
    except (TypeError, ValueError):
        amount = np.array(np.nan)
    if not np.isfinite(amount).all():
        raise LatentmapError(f"the value for {name!r} does not fit", f"give a finite number, or an array of {shape}")
    return amount
