import numpy as np
import pytest

from latentmap.stats.curved import curved_share, r_squared, regress

INPUTS, NOISE = np.hsplit(np.random.default_rng(0).normal(size=(1500, 4)), [3])
TRAIN = np.arange(1500) % 3 > 0


def test_a_product_is_a_curve_and_a_line_is_none():
    targets = np.hstack([INPUTS[:, [0]] * INPUTS[:, [1]], 3 * INPUTS[:, [0]]]) + NOISE
    assert curved_share(INPUTS, targets) == pytest.approx([0.5, 0], abs=0.06)


def test_held_out_rows_take_no_part_in_the_fit():
    spoiled = np.where(TRAIN[:, None], INPUTS[:, [0]] ** 2, 100)
    assert np.array_equal(regress(INPUTS, spoiled, TRAIN), regress(INPUTS, INPUTS[:, [0]] ** 2, TRAIN))


def test_noise_is_not_explained_and_a_curve_is():
    assert r_squared(INPUTS, np.hstack([NOISE, np.sin(2 * INPUTS[:, [2]])]), TRAIN) == pytest.approx([0, 1], abs=0.05)
