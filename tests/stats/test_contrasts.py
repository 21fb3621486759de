import numpy as np
import pytest
from scipy import stats

from latentmap import LatentmapError
from latentmap.stats.contrasts import Contrasts, unit_correlation
from latentmap.stats.design import Design
from latentmap.stats.moments import GroupMoments


def text(words):
    return np.array(words.split())


def test_crossed_units_give_the_paired_t_test():
    before, after = np.random.default_rng(0).normal(size=(2, 6))
    contrasts = Contrasts(Design.of(np.repeat(["ctrl", "A"], 6), ["ctrl"], units=np.tile(list("abcdef"), 2)))
    means = np.concatenate([before, after])[:, None]
    noise = (contrasts.residuals(means) ** 2).sum() / contrasts.df
    statistic = contrasts.changes(means)[1, 0] / np.sqrt(noise * contrasts.variances[1])
    assert statistic == pytest.approx(stats.ttest_rel(after, before).statistic)


@pytest.mark.parametrize("baseline", ["control", "mean", "zero"])
def test_the_stated_covariances_are_those_of_the_linear_maps(baseline):
    random = np.random.default_rng(0)
    design = Design.of(
        random.choice(["ctrl", "A", "B"], 90),
        ["ctrl"] if baseline == "control" else [],
        domains=random.choice(["x", "y"], 90),
        units=np.arange(90).astype(str),
        covariates={"plate": random.choice(list("pqr"), 90), "age": random.normal(size=90)},
        differences=baseline == "zero",
    )
    contrasts = Contrasts(design, random.uniform(1, 3, 90))
    noise = np.diag(contrasts.weights**-0.5)
    changes, residuals = contrasts.changes(noise), contrasts.residuals(noise)
    assert np.allclose(changes @ changes.T, contrasts.covariance(np.arange(6)))
    assert np.allclose((changes**2).sum(axis=1), contrasts.variances)
    assert np.allclose(residuals @ residuals.T, contrasts.residual_covariance(np.arange(90)))
    assert contrasts.df == pytest.approx(90 - 6 - 3)


def test_a_condition_is_compared_within_its_plate_and_named_where_it_has_its_own():
    design = Design.of(text("c c A A A c B B"), ["c"], covariates={"plate": text("1 1 1 2 2 2 3 3")})
    contrasts = Contrasts(design)
    means = GroupMoments.of(np.array([[0.0, 0, 1, 11, 11, 10, 5, 5]]).T, design.replicate_of_row).means
    assert contrasts.changes(means)[1, 0] == pytest.approx(1)
    assert contrasts.is_confounded.tolist() == [False, False, True]


def test_wells_that_are_named_by_position_nest_in_their_plate():
    conditions, wells = text("c A B c B A"), text("w1 w2 w3 w1 w2 w3")
    design = Design.of(conditions, ["c"], units=wells, covariates={"plate": text("1 1 1 2 2 2")})
    assert not design.is_crossed and design.replicates.tolist() == [2, 2, 2]
    with pytest.raises(LatentmapError, match="'w2' has rows of both 'A' and 'B'"):
        Design.of(conditions, ["c"], units=wells)


def test_a_domain_needs_a_control():
    with pytest.raises(LatentmapError, match="no control in the domain 'T'"):
        Design.of(text("c A A"), ["c"], domains=text("B B T"))


def test_folds_keep_a_well_whole_and_spread_each_arm():
    wells = np.repeat(np.arange(12), 2)
    design = Design.of(np.repeat(list("cABC"), 6), ["c"], units=wells.astype(str), domains=np.tile(["x", "y"], 12))
    folds = design.folds(3)
    assert len(set(zip(design.unit_of_replicate, folds, strict=True))) == 12
    assert len(set(zip(design.arm_of_replicate, folds, strict=True))) == 24


def test_the_correlation_within_wells_is_found():
    random, wells = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    values = random.normal(size=(1200, 10)) + 0.5 * random.normal(size=(60, 10))[wells]
    design = Design.of((wells // 3).astype(str), ["0"], units=wells.astype(str))
    moments = GroupMoments.of(values, design.replicate_of_row, "squares")
    assert unit_correlation(design, moments.means, moments.pooled_covariance()) == pytest.approx(0.2, abs=0.03)
