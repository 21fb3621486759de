import pytest
import torch
from torch.autograd.functional import hessian, jacobian

import latentmap as lm
from benchmarks.random_studies import small_study
from latentmap.learning.learners.flow.alignment import decorrelate
from latentmap.learning.measurement.flow import Flow, FlowDensity
from latentmap.learning.measurement.layers import Autoregressive, Linear, NeuralSplines, Spline, Unsquash
from latentmap.learning.priors.moments import Moments
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import obeying
from latentmap.learning.training.torch_state import seeded

LAYERS = (Unsquash, Linear, Spline, Autoregressive)


def shaken(build, amount=0.3):
    with seeded(0), torch.no_grad():
        module = build().double()
        for parameter in module.parameters():
            parameter += amount * torch.randn_like(parameter)
    return module


def points(*shape):
    return 2 * torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(1))


def log_density(prior, regime):
    return lambda z: prior.log_prob(z[None, :, None], torch.tensor([regime]))[0, 0]


@pytest.mark.parametrize("layers", [*zip((*LAYERS, NeuralSplines)), LAYERS])
@pytest.mark.parametrize("size", [1, 4])
def test_every_layer_inverts_and_knows_its_jacobian(layers, size):
    flow, x = shaken(lambda: Flow.build(layers, size), 0.02 if NeuralSplines in layers else 0.3), points(size, 30)
    y, log_determinant = flow(x)
    assert torch.allclose(flow.inverse(y), x, atol=1e-6)
    for row in range(5):
        slopes = jacobian(lambda one: flow(one[:, None])[0][:, 0], x[:, row])
        assert slopes.slogdet().logabsdet.item() == pytest.approx(log_determinant[row].item(), abs=1e-6)


@pytest.mark.parametrize("hidden", [0, 4])
def test_two_datasets_differ_inside_the_changed_scopes_only(hidden):
    for seed in range(40):
        study = small_study(seed, sizes=(3, 5))
        prior, z = shaken(lambda study=study: Prior(obeying(study), hidden)), points(len(study.latents))
        first = jacobian(log_density(prior, 0), z)
        for regime, (name, *_) in enumerate(study.regimes[1:4], 1):
            moves = (jacobian(log_density(prior, regime), z) - first).abs() > 1e-12
            changed = {latent for latent, moved in zip(study.latents, moves, strict=True) if moved}
            assert set(lm.paper.delta_v(study, name, "d1")) <= changed <= set(lm.paper.delta_q(study, name, "d1"))


def test_a_confounded_pair_has_a_cross_derivative_until_it_is_cut():
    study = lm.Study.from_dict({"graph": "A <-> B; C", "datasets": {"plain": {}, "trial": {"hard": ["A"]}}})
    prior = shaken(lambda: Prior(obeying(study)))
    plain, trial = (hessian(log_density(prior, regime), points(3)) for regime in (0, 1))
    assert plain[0, 1] != 0
    assert plain[0, 2] == trial[0, 1] == 0


def test_the_order_keeps_a_separation_that_the_listed_order_would_lose():
    structure = obeying(lm.Study.from_dict({"graph": "V1 -> V2 <-> V3", "datasets": {"plain": {}}}))
    assert structure.contexts == ((), (0, 2), ())


@pytest.mark.parametrize("hidden", [0, 4])
def test_sampling_inverts_the_noise(hidden):
    prior, z = shaken(lambda: Prior(obeying(lm.example("non-markovian")), hidden)), points(20, 4).numpy()
    assert prior.sample(prior.abduct(z, 0), prior.structure.table[0]) == pytest.approx(z, abs=1e-8)


def test_the_prior_holds_live_weights_only():
    prior = Prior(obeying(lm.Study.from_dict({"graph": "A -> B; C; D", "datasets": {"plain": {}}})))
    assert sum(parameter.numel() for parameter in prior.parameters()) == 1 + 2 * 4


def test_decorrelating_changes_no_density():
    density = shaken(lambda: FlowDensity(Flow.build((Linear,), 3), Prior(obeying(lm.example("soft-per-node")), 4)))
    x, regimes = points(4, 50, 3), torch.arange(4)
    before, z = density(x, regimes), density.flow(x[0].T)[0].detach()
    decorrelate(density, Moments(torch.ones(1).double(), z.mean(1)[None], z.cov()[None]))
    assert torch.allclose(density(x, regimes), before)
    assert density.flow(x[0].T)[0].cov()[1, 2].item() == pytest.approx(0, abs=1e-9)
