import numpy as np
import pytest

from latentmap.stats.moments import GroupMoments

RANDOM = np.random.default_rng(0)
VALUES, GROUPS = 1e6 + RANDOM.normal(size=(200, 3)), RANDOM.choice([2, 5, 7, 11], 200)


@pytest.mark.parametrize("products", ["none", "squares", "pooled", "each"])
def test_pieces_add_up_to_the_whole_even_far_from_zero(products):
    pieces = [slice(0, 2), slice(2, 2), slice(2, 90), slice(90, None)]
    total = GroupMoments.total(GroupMoments.of(VALUES[part], GROUPS[part], products) for part in pieces)
    whole = GroupMoments.of(VALUES, GROUPS, products)
    assert total.groups.tolist() == [2, 5, 7, 11] and (total.counts == whole.counts).all()
    assert np.allclose(total.means - 1e6, whole.means - 1e6, atol=1e-7)
    assert np.allclose(total.scatter, whole.scatter, atol=1e-6)


@pytest.mark.parametrize("products", ["squares", "pooled", "each"])
def test_merged_groups_have_the_covariance_of_their_rows(products):
    merged = GroupMoments.of(VALUES, GROUPS, products).merged()
    expected = np.cov(VALUES.T)
    assert np.allclose(merged.pooled_covariance(), expected.diagonal() if products == "squares" else expected)
