"""The low-rank formulas against each regime's Gaussian, written out in full."""

import numpy as np
import pytest
import torch
from torch.distributions import MultivariateNormal

import latentmap as lm
from latentmap.learning.measurement.marginals import Affine, Departures, Marginals, residuals
from latentmap.learning.priors.conditionals import Coefficients, context_mask
from latentmap.learning.priors.structure import obeying

FEATURES, NUISANCE = 7, 2


def drawn(name):
    """The marginals, and for each regime the response of (innovations of the reference, nuisance) to its own."""
    structure, random = obeying(lm.example(name)), np.random.default_rng(0)

    def normal(*shape):
        return torch.from_numpy(random.standard_normal(shape))

    mask, size = context_mask(structure), structure.size
    coefficients = Coefficients(normal(*mask.shape) * mask, normal(len(mask)), normal(len(mask)) / 3)
    view = Affine(normal(FEATURES, size + NUISANCE), normal(FEATURES))
    noise = normal(FEATURES).exp().diag()
    of_latents, table = residuals(coefficients, torch.tensor(structure.targets)), torch.tensor(structure.table)
    sources = []
    for row in table:
        matrix, shift = of_latents.rows(table[structure.reference]).after(of_latents.rows(row).inverse())
        padded = torch.cat([shift, shift.new_zeros(NUISANCE)])
        sources.append(Affine(torch.block_diag(matrix, torch.eye(NUISANCE)), padded))
    laws = [MultivariateNormal(y.shift, y.matrix @ y.matrix.T + noise) for y in map(view.after, sources)]
    departures = Departures(structure)
    return departures, Marginals(departures, coefficients, view, noise), view, sources, laws, normal


@pytest.mark.parametrize("name", ["epilepsy", "non-markovian", "chain-do"])
def test_the_loss_from_moments_is_the_mean_loss_of_the_rows(name):
    departures, marginals, _, _, laws, normal = drawn(name)
    rows = normal(len(laws), 20, FEATURES) + normal(len(laws), 1, FEATURES)
    shares = torch.full((len(laws),), 1 / len(laws), dtype=torch.float64)
    moments = (shares, rows.mean(1), torch.stack([own.T.cov(correction=0) for own in rows]))
    by_group = [tuple(values[regimes] for values in moments) for regimes, _ in departures.groups]
    pooled = rows.flatten(0, 1)
    expected = -torch.stack([law.log_prob(own) for law, own in zip(laws, rows, strict=True)]).mean()
    assert marginals.expected_loss(pooled.mean(0), pooled.T.cov(correction=0), by_group) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["epilepsy", "non-markovian", "chain-do"])
def test_the_posterior_mean_weighs_every_regime(name):
    _, marginals, view, sources, laws, normal = drawn(name)
    y, shares = normal(5, FEATURES), normal(len(laws)).softmax(0)
    chances = (torch.stack([law.log_prob(y) for law in laws], dim=1) + shares.log()).softmax(1)
    means = [
        source.shift + (y - law.mean) @ law.precision_matrix @ view.matrix @ source.matrix @ source.matrix.T
        for source, law in zip(sources, laws, strict=True)
    ]
    expected = torch.einsum("rg,grk->rk", chances, torch.stack(means))
    assert marginals.innovations(y, shares).numpy() == pytest.approx(expected.numpy())
