import numpy as np
import pytest

from latentmap.effects.responders import fit_mixture

LAWS = {"normal": lambda random, n: random.normal(size=n), "skewed": lambda random, n: random.gamma(4, 0.5, n) - 2}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(("share", "shift"), [(0.5, 3), (0.9, -3), (1, 3)])
def test_the_share_and_the_rows_are_recovered(law, share, shift):
    random, responded = np.random.default_rng(1), np.arange(800) < 800 * share
    control, treated = 10 + 2 * LAWS[law](random, 1500), 10 + 2 * (LAWS[law](random, 800) + shift * responded)
    mixture = fit_mixture(control, treated)
    assert mixture.share == pytest.approx(share, abs=0.05)
    assert mixture.low <= share <= mixture.high < mixture.low + 0.15
    assert ((mixture.probability(treated) > 0.5) == responded).mean() > 0.9
    far_back, far_on = mixture.probability(10 + np.array([-100, 100]) * shift)
    assert far_on > 0.95
    assert far_back < 0.1 or share == 1


@pytest.mark.parametrize(("rows", "shift"), [(2000, 0), (2000, 1), (10, 5)])
def test_no_share_is_given_for_a_weak_shift_or_for_few_rows(rows, shift):
    random = np.random.default_rng(0)
    assert fit_mixture(random.normal(size=2000), random.normal(size=rows) + shift) is None
