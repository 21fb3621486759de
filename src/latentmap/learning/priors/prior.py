"""A density over the learned coordinates, as a product of conditionals that regimes share."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from latentmap.learning.priors.conditionals import Conditional, LinearGaussian, Neural
from latentmap.learning.priors.structure import Structure, waves
from latentmap.stats.matrices import Array, slices


class Prior(nn.Module):
    """The conditionals of `structure`: linear-Gaussian, or neural with `hidden` units each."""

    table: Tensor
    targets: Tensor

    def __init__(self, structure: Structure, hidden: int = 0) -> None:
        super().__init__()
        self.structure, self.settings = structure, {"structure": structure, "hidden": hidden}
        self.conditionals = Neural(structure, hidden) if hidden else LinearGaussian(structure)
        self.register_buffer("table", torch.tensor(structure.table), persistent=False)
        self.register_buffer("targets", torch.tensor(structure.targets), persistent=False)

    def log_prob(self, z: Tensor, regimes: Tensor) -> Tensor:
        """Of each row. `z` is (groups, coordinates, rows), and all rows of a group belong to one regime."""
        return self._family.log_prob(z, self.table[regimes]).sum(1)

    @torch.no_grad()
    def abduct(self, z: Array, regime: int) -> Array:
        """The standard normal noise behind each coordinate of (rows, coordinates)."""
        pieces = (self._family.abduct(_as_group(z[part]), self.table[[regime]]) for part in slices(len(z)))
        return np.vstack([noise[0].T.numpy() for noise in pieces])

    @torch.no_grad()
    def sample(
        self, noise: Array, used: Sequence[int], z: Array | None = None, drawn: Collection[int] | None = None
    ) -> Array:
        """The coordinates that this noise gives, causes first. All arrays are (rows, coordinates).

        Args:
            noise: Standard normal.
            used: The conditional of each coordinate: a row of the structure's table.
            z: The values of the coordinates that are not drawn.
            drawn: The coordinates to compute. By default, all.
        """
        order = waves([self.structure.contexts[conditional] for conditional in used])
        order = [chosen for wave in order if (chosen := [i for i in wave if drawn is None or i in drawn])]
        pieces = []
        for part in slices(len(noise)):
            own, values = _as_group(noise[part]), _as_group((noise if z is None else z)[part])
            for wave in order:
                values[:, wave] = self._family.sample(own, values, torch.tensor([used]))[:, wave]
            pieces.append(values[0].T.numpy())
        return np.vstack(pieces)

    @property
    def is_linear(self) -> bool:
        """Whether the conditionals are linear-Gaussian."""
        return not self.settings["hidden"]

    @property
    def _family(self) -> Conditional:
        return self.conditionals


def _as_group(rows: Array) -> Tensor:
    return torch.from_numpy(rows.T.copy())[None]
