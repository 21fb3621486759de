"""The law of a linear, noisy view of linear-Gaussian latents, in every regime at once.

In the reference regime, the latents are a linear image of standard normal innovations e, and the view is
    y = offset + response · e + noise.
Another regime replaces k conditionals. Its density is the reference's times exp(−gᵀJg / 2), where g holds the
standardised residuals of the k new and the k old conditionals, and J = diag(+1, …, −1, …). So one Cholesky factor
serves all regimes, and each adds only a 2k × 2k system.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor

from latentmap.learning.priors.conditionals import Coefficients
from latentmap.learning.priors.structure import Structure


class Departures:
    """How each regime departs from the reference. `groups` has (regimes, their new and old conditionals) for each k."""

    def __init__(self, structure: Structure) -> None:
        table = torch.tensor(structure.table)
        self.targets, self.reference = torch.tensor(structure.targets), table[structure.reference]
        self.regimes = len(table)
        differs = table != self.reference
        self.groups: list[tuple[Tensor, Tensor]] = []
        for count in sorted(set(differs.sum(1).tolist()) - {0}):
            regimes = torch.nonzero(differs.sum(1) == count)[:, 0]
            sides = (table[regimes], self.reference.expand(len(regimes), -1))
            self.groups.append((regimes, torch.cat([side[differs[regimes]].view(-1, count) for side in sides], dim=1)))


class Affine(NamedTuple):
    """x ↦ matrix · x + shift"""

    matrix: Tensor
    shift: Tensor

    def rows(self, chosen: Tensor) -> Affine:
        return Affine(self.matrix[chosen], self.shift[chosen])

    def inverse(self) -> Affine:
        matrix = torch.linalg.inv_ex(self.matrix).inverse
        return Affine(matrix, -matrix @ self.shift)

    def after(self, first: Affine) -> Affine:
        return Affine(self.matrix @ first.matrix, self.matrix @ first.shift + self.shift)


def residuals(coefficients: Coefficients, targets: Tensor) -> Affine:
    """From the latents to each conditional's standardised residual."""
    weight, mean, log_scale = coefficients
    own = torch.eye(weight.shape[1], dtype=weight.dtype, device=weight.device)[targets]
    return Affine((own - weight) * torch.exp(-log_scale)[:, None], -mean * torch.exp(-log_scale))


class _Group(NamedTuple):
    """Regimes that replace equally many conditionals. Given y, g has the mean readout · white(y) + shift."""

    regimes: Tensor
    slopes: Tensor  # of g on the innovations
    readout: Tensor
    shift: Tensor
    gain: Tensor  # the inverse of J plus g's covariance given y
    log_constant: Tensor


class Marginals:
    """`view` maps the reference regime's innovations to y. Its columns beyond the structure's size are nuisance."""

    def __init__(self, departures: Departures, coefficients: Coefficients, view: Affine, noise: Tensor) -> None:
        self.regimes, self.offset = departures.regimes, view.shift
        root, failure = torch.linalg.cholesky_ex(view.matrix @ view.matrix.T + noise)
        self.whitener = torch.linalg.solve_triangular(root, torch.eye(len(root), dtype=root.dtype), upper=False)
        self.response: Tensor = self.whitener @ view.matrix
        self.log_volume = root.diagonal().log().sum() + len(root) * math.log(2 * math.pi) / 2
        if failure:  # a line search has gone too far
            self.log_volume = self.log_volume + math.inf
        of_latents = residuals(coefficients, departures.targets)
        of_innovations = of_latents.after(of_latents.rows(departures.reference).inverse())
        readout = of_innovations.matrix @ self.response[:, : len(departures.reference)].T
        self.groups = []
        for regimes, conditionals in departures.groups:
            (slopes, shift), own_readout = of_innovations.rows(conditionals), readout[conditionals]
            signs = slopes.new_tensor([1, -1]).repeat_interleave(conditionals.shape[1] // 2)
            system = signs.diag() + slopes @ slopes.mT - own_readout @ own_readout.mT
            log_constant = -coefficients.log_scale[conditionals] @ signs - torch.linalg.slogdet(system).logabsdet / 2
            gain = torch.linalg.inv_ex(system).inverse
            self.groups.append(_Group(regimes, slopes, own_readout, shift, gain, log_constant))

    def expected_loss(self, mean: Tensor, covariance: Tensor, by_group: list[tuple[Tensor, ...]]) -> Tensor:
        """The negative log likelihood a row, from moments.

        Args:
            mean: Of y, over all rows.
            covariance: Of y, over all rows.
            by_group: The regimes' shares of the rows, means and covariances, for each group of the departures.
        """
        spread = covariance + (mean - self.offset).outer(mean - self.offset)
        loss: Tensor = self.log_volume + ((self.whitener @ spread) * self.whitener).sum() / 2
        for group, (shares, means, covariances) in zip(self.groups, by_group, strict=True):
            readout = group.readout @ self.whitener
            centre = readout @ (means - self.offset)[..., None] + group.shift[..., None]
            squares = readout @ covariances @ readout.mT + centre @ centre.mT
            loss = loss + shares @ ((group.gain * squares).sum((1, 2)) / 2 - group.log_constant)
        return loss

    def innovations(self, y: Tensor, shares: Tensor) -> Tensor:
        """The posterior mean of e for each row, where the regimes are a priori as likely as `shares` says."""
        white: Tensor = (y - self.offset) @ self.whitener.T
        log_odds, pulls = shares.log().repeat(len(y), 1), []
        for group in self.groups:
            centre = torch.einsum("rk,gck->grc", white, group.readout) + group.shift[:, None]
            pulls.append(centre @ group.gain)
            log_odds[:, group.regimes] += (group.log_constant[:, None] - (pulls[-1] * centre).sum(2) / 2).T
        chances, pull = log_odds.softmax(1), y.new_zeros(len(y), self.response.shape[1])
        for group, own in zip(self.groups, pulls, strict=True):
            weighted = own * chances[:, group.regimes].T[..., None]
            pull[:, : group.slopes.shape[2]] += torch.einsum("grc,gcm->rm", weighted, group.slopes)
        return white @ self.response - pull + pull @ self.response.T @ self.response
