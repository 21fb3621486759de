"""The fit of screens: few replicates, doses, domains, and rows that are changes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import latentmap as lm
from latentmap.simulation.screens import simulate_screen
from latentmap.study.nuisance import nuisance_of, without_nuisance

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")

FACTORS = ["F1", "F2", "F3"]


def fitted(screen, folder, table=None, **keys):
    study = replace(lm.Study.load(screen.save(folder)), **keys)
    return lm.fit(study, screen.table if table is None else table, progress=False)


def cosines(model, screen):
    found, true = model.loadings()[FACTORS].to_numpy().T, screen.directions.to_numpy()
    return (found * true).sum(axis=1) / np.linalg.norm(found, axis=1) / np.linalg.norm(true, axis=1)


def scores(model, table):
    return pd.DataFrame(model.encode(table), table.index, model.columns)[FACTORS]


def agreement(model, screen):
    """For each factor, the correlation of the arms' mean scores, less their control's, with the true effects."""
    table = screen.table.assign(**{key: 0 for key in ("domain", "dose") if key not in screen.table})
    means = scores(model, screen.table).groupby([table[key] for key in ("domain", "condition", "dose")]).mean()
    changes = means.sub(means.xs("control", level="condition").droplevel("dose"), level="domain")
    true = screen.effects.fillna(0).pivot_table("effect", ["domain", "condition", "dose"], "factor")
    true = true if "domain" in screen.table else true.rename({"A": 0}, level="domain")
    return changes.corrwith(true).to_numpy()


@pytest.mark.parametrize(
    "design",
    [
        {"units": 2, "features": 200, "effect": 20, "plates": 2},
        {"units": 1},
        {"doses": (0.1, 1, 10), "units": 2},
        {"crossed": True, "units": 3, "rows": 4, "batch_sd": 3},
        {"domains": 3, "batch_sd": 5},
        {"domains": 2, "rows": 20, "batch_sd": 5, "features": 8},
        {"overlap": 0.9, "effect": 15},
        {"conditions": 60, "units": 2},
    ],
    ids=str,
)
def test_the_factors_are_the_true_ones(design, tmp_path):
    screen = simulate_screen(**design, seed=1)
    model = fitted(screen, tmp_path)
    assert "changes of the means" in model.training["why"]
    assert cosines(model, screen).min() > 0.9
    assert agreement(model, screen).min() > 0.85


@pytest.mark.parametrize("keys", [{"differences": True}, {"control": ()}], ids=str)
def test_one_row_a_condition_needs_no_control(keys, tmp_path):
    screen = simulate_screen(conditions=30, features=100, units=1, effect=20, opposed=0.5, batch_sd=0)
    model = fitted(
        screen, tmp_path, screen.table.query("condition != 'control'"), **keys, datasets=_treated(screen, tmp_path)
    )
    assert np.abs(cosines(model, screen)).min() > 0.9
    assert "supported" not in {found.verdict for found in lm.evaluate(model, screen.table).verdicts.values()}


def _treated(screen, folder):
    return {name: one for name, one in lm.Study.load(screen.save(folder)).datasets.items() if name != "control"}


@pytest.fixture(scope="module")
def cell_lines(tmp_path_factory):
    screen = simulate_screen(domains=3, batch_sd=5, units=4)
    return screen, fitted(screen, tmp_path_factory.mktemp("screen"))


def test_the_nuisance_holds_what_sets_the_domains_apart(cell_lines):
    screen, model = cell_lines
    assert nuisance_of(model.study) == "Extra"
    assert "Extra" in model.study.changes("control in B")
    assert set(without_nuisance(model.study).changes("control in B")) == set(FACTORS)
    for domain, rows in screen.table.query("condition == 'control'").groupby("domain"):
        drawn = model.sample(f"control in {domain}", 500)
        assert drawn.mean(axis=0) == pytest.approx(rows[screen.features].mean().to_numpy(), abs=1)


def test_a_score_is_in_proportion_to_the_change_and_survives_storing(cell_lines, tmp_path):
    screen, model = cell_lines
    model.save(tmp_path / "model")
    rows = screen.table[screen.features].to_numpy()[0] + np.outer([0, 3, 6], screen.directions.loc["F2"])
    first, second = np.diff(lm.Model.load(tmp_path / "model").encode(rows), axis=0)
    assert first == pytest.approx(second)
    assert first[1] > 10 * np.abs(first[[0, 2]]).max()


def test_a_draft_with_edges_has_the_block_for_its_domains_too(tmp_path, one_start):
    screen = simulate_screen(domains=2, batch_sd=2, rows=30, features=40, conditions=3, idle=0)
    study = lm.Study.from_dict(lm.Study.load(screen.save(tmp_path)).to_dict() | {"graph": "F1 -> F2; F3"})
    model = lm.fit(study, effort=0.1, progress=False)
    assert model.study.latents == (*FACTORS, "Extra")
    assert np.abs(cosines(model, screen))[1:].min() > 0.95


def test_a_latent_that_no_condition_moves_is_taken_from_the_nuisance(tmp_path):
    screen = simulate_screen()
    content = lm.Study.load(screen.save(tmp_path)).to_dict() | {"graph": "Rest; F1; F2; F3", "dims": {"Rest": 2}}
    model = lm.fit(lm.Study.from_dict(content), progress=False)
    assert cosines(model, screen).min() > 0.9
    assert np.linalg.matrix_rank(model.loadings()) == len(model.columns)


def test_other_learners_refuse_single_rows(tmp_path):
    with pytest.raises(lm.LatentmapError, match="has 1 row left for training") as refusal:
        lm.fit(simulate_screen(units=1).save(tmp_path), learner="flow", progress=False)
    assert "`auto`" in refusal.value.fix
