import numpy as np
import pytest

from latentmap.stats.contrasts import Contrasts
from latentmap.stats.design import Design
from latentmap.stats.noise import Noise
from latentmap.stats.whitening import Whitening


def idle_wells(features, shared, seed):
    """40 conditions of three wells, with noise that has so many `shared` directions."""
    random = np.random.default_rng(seed)
    design = Design.of(np.repeat(["ctrl"] * 8 + [f"c{n}" for n in range(40)], 3), ["ctrl"])
    means = random.normal(size=(144, features)) + random.normal(size=(144, shared)) @ random.normal(
        size=(shared, features)
    )
    return Noise.of(Contrasts(design), means), means


@pytest.mark.parametrize(("features", "shared"), [(5, 2), (600, 0), (600, 10)])
def test_idle_conditions_get_even_p_values(features, shared):
    found = []
    for seed in range(5):
        noise, means = idle_wells(features, shared, seed)
        found.append(noise.p_values(noise.contrasts.changes(means), noise.contrasts.variances, noise.scales.df)[1:])
    assert np.mean(np.array(found) < 0.05) < 0.1 and np.min(found) > 1e-5 and np.mean(np.array(found) < 0.5) > 0.2


@pytest.mark.parametrize("shared", [0, 3])
def test_a_wide_whitening_keeps_only_the_axes_that_chance_does_not_explain(shared):
    random = np.random.default_rng(0)
    residuals = random.normal(size=(60, 2000)) + random.normal(size=(60, shared)) @ random.normal(size=(shared, 2000))
    assert len(Whitening.of_residuals(residuals, 60, np.ones(2000)).axes) == pytest.approx(shared, abs=2)
