"""The depth of sequencing must not pass for an effect."""

import numpy as np
import pandas as pd
import pytest

import latentmap as lm
from latentmap.stats.counts import at_usual_depth, depth_slopes, log_scaled, totals

STUDY = {"graph": "A", "measurement": "counts", "datasets": {"plain": {}, "trial": {"soft": ["A"]}}}


def cells(depth, seed, rows=1500):
    """One population: genes from rare to common, which vary together in one way."""
    random, rates = np.random.default_rng(seed), np.geomspace(0.1, 10, 100)
    program = np.outer(random.normal(size=rows), 0.3 * np.cos(np.arange(100)))
    return random.poisson(depth * rates * np.exp(program + random.normal(0, 0.2, (rows, 1))))


def screen(plain, trial):
    return pd.DataFrame(np.vstack([plain, trial])).add_prefix("g").assign(arm=np.repeat(["plain", "trial"], len(plain)))


@pytest.mark.parametrize("depth", [0.3, 2])
def test_the_mean_of_each_feature_is_alike_at_any_depth(depth):
    usual, other = cells(1, 0, 6000), cells(depth, 1, 6000)
    total = np.median(totals(usual))
    slopes = depth_slopes(np.vstack([usual[:1000], other[:1000]]), total)
    scaled = log_scaled(other, total).mean(axis=0) - log_scaled(usual, total).mean(axis=0)
    mended = at_usual_depth(other, total, slopes).mean(axis=0) - at_usual_depth(usual, total, slopes).mean(axis=0)
    assert np.linalg.norm(mended) < np.linalg.norm(scaled) / 3


@pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
@pytest.mark.usefixtures("one_start")
def test_very_rare_genes_do_not_sway_the_latents():
    random, data = np.random.default_rng(2), {"plain": cells(1, 0, 3000), "trial": cells(1, 1, 3000)}
    data["trial"][:, ::2] *= 2
    data = {
        name: np.hstack([counts, cells(1, 3, 3000), random.poisson(3e-4, (3000, 300))]) for name, counts in data.items()
    }
    model = lm.fit(lm.Study.from_dict(STUDY), data, learner="linear", progress=False)
    with_rare = data["plain"].copy()
    with_rare[:, 200:] += random.poisson(0.01, (3000, 300))
    assert np.abs(model.encode(with_rare) - model.encode(data["plain"]))[:, 0].max() < 0.5


def test_a_shallower_condition_is_no_factor():
    draft = lm.discover(screen(cells(1, 0), cells(0.7, 1)), "arm", "plain", counts=True, progress=False)
    assert draft.no_effect == ("trial",)
    assert not draft.notes


def test_uneven_depths_and_empty_rows_are_pointed_out():
    plain, trial = cells(1, 0, 500), cells(0.3, 1, 500)
    trial[:3] = 0
    findings = lm.check(lm.Study.from_dict(STUDY), {"plain": plain, "trial": trial}).findings
    assert [one.datasets for one in findings if one.kind == "depth"] == [("trial",), ("trial", "plain")]
    notes = " ".join(lm.discover(screen(plain, trial), "arm", "plain", counts=True, progress=False).notes)
    assert "hardly any counts in 3 rows" in notes and "thin the deeper rows" in notes


@pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
def test_an_empty_row_is_encoded_with_a_warning():
    data = {"plain": cells(1, 0, 300), "trial": cells(1, 1, 300)}
    model = lm.fit(lm.Study.from_dict(STUDY), data, learner="linear", progress=False)
    with pytest.warns(lm.LatentmapWarning, match="no counts at all in 1 row"):
        model.encode(np.vstack([data["plain"], np.zeros(100)]))


def test_a_single_feature_has_no_share_of_a_total():
    with pytest.raises(lm.LatentmapError, match="single feature"):
        lm.discover(screen(cells(1, 0)[:, -1:], cells(2, 1)[:, -1:]), "arm", "plain", counts=True, progress=False)
