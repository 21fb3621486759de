import numpy as np
import pandas as pd
import pytest

from latentmap.simulation.screens import simulate_screen


@pytest.mark.parametrize("crossed", [False, True])
def test_the_table_has_the_changes_that_the_truth_states(crossed):
    layout = {"crossed": crossed, "plates": 3, "doses": (1, 10), "domains": 2, "rows": 300, "replicate_sd": 0}
    screen = simulate_screen(4, 2, 8, pairs=2, responders=0.7, remainder=0.3, interaction=0.3, **layout)
    means = screen.table.groupby(["condition", "domain", "dose"])[screen.features].mean()
    seen = means.drop("control") - means.loc["control"].droplevel("dose")
    assert (seen - screen.changes).abs().max(axis=None, skipna=False) < 0.7 < screen.changes.abs().max(axis=None) / 5
    assert screen.responded[screen.table["condition"] == "drug2"].mean() == pytest.approx(0.7, abs=0.03)
    assert screen.table.groupby("unit")["condition"].nunique().max() == (9 if crossed else 1)


def test_an_effect_is_in_standard_deviations_of_a_control_row():
    screen = simulate_screen(3, 3, 8, control_units=4000, domains=2, opposed=0.5, batch_sd=0)
    controls = screen.table.loc[screen.table["condition"] == "control", screen.features]
    directions = screen.directions.to_numpy()
    assert directions @ np.linalg.solve(controls.cov(), directions.T) == pytest.approx(np.eye(3), abs=0.06)
    effects = screen.effects.pivot_table("effect", ["condition", "domain"], "factor")
    assert (effects @ screen.directions).to_numpy() == pytest.approx(screen.changes.sort_index().to_numpy())
    assert effects.loc[("drug1", "B"), "F1"] == 0 != effects.loc[("drug1", "A"), "F1"]


def test_the_same_seed_gives_the_same_screen():
    pd.testing.assert_frame_equal(simulate_screen(unequal=0.5).table, simulate_screen(unequal=0.5).table)
    assert not simulate_screen().table.equals(simulate_screen(seed=1).table)
