"""`effects`: the table, its unit, and whether its intervals cover."""

import json

import anndata
import numpy as np
import pandas as pd
import pytest

import latentmap as lm
from latentmap.data.streaming import Stream
from latentmap.effects.experiment import Experiment, Source
from latentmap.effects.measuring import measure
from latentmap.simulation.screens import simulate_screen
from latentmap.stats.design import Design

WHOLE = {"conditions": 4, "factors": 2, "idle": 1, "doses": (0.1, 1, 10, 100), "domains": 2, "rows": 10, "effect": 8}


def true_factors(screen, draft):
    return {factor: screen.targets[members[0]][0] for factor, members in draft.latents.items()}


def measured(screen, pattern_of):
    table = screen.table
    design = Design.of(table["condition"].to_numpy(str), ["control"], units=table["unit"].to_numpy(str))
    source = Source(Stream([table[screen.features].to_numpy()]), np.arange(len(table)), {}, counts=False)
    pattern = np.array([pattern_of(arm.condition) for arm in design.arms])
    main = np.where(pattern.any(axis=1), pattern.argmax(axis=1), -1)
    return design, measure(Experiment.reduce(design, source), pattern, main).effects


@pytest.mark.parametrize(
    "design", [{"units": 3}, {"units": 4, "rows": 10, "crossed": True, "unequal": 0.3}], ids=["wells", "donors"]
)
def test_intervals_cover_the_true_effects(design):
    covers = []
    for seed in range(15):
        screen = simulate_screen(6, 2, 20, idle=6, effect=8, seed=seed, **design)
        arms, effects = measured(screen, lambda name, s=screen: [s.targets.get(name) == (q,) for q in ("F1", "F2")])
        true = screen.effects.pivot(index="condition", columns="factor", values="effect")
        true = true.loc[[arm.condition for arm in arms.arms[1:]]].to_numpy()
        low, high, _ = effects.intervals(slice(1, None))
        covers.append((low <= true) & (true <= high))
    assert 0.91 < np.mean(covers) < 0.985


def test_a_direction_that_was_fitted_to_noise_finds_no_effect_and_spoils_no_other():
    p_values, widths = [], []
    for seed in range(10):
        screen = simulate_screen(2, 1, 100, idle=4, effect=15, seed=seed)
        _, effects = measured(screen, lambda name: ["drug" in name, *(name == f"idle{n}" for n in range(1, 5))])
        p_values.append(effects.intervals()[2][3:, 1:].diagonal())
        widths.append(effects.standard_errors[1, 0] / effects.values[1, 0])
    assert np.mean(np.array(p_values) < 0.05) <= 0.1 and max(widths) < 0.15


def test_the_table_has_every_arm_in_the_unit_of_the_draft(drafted):
    screen, draft, model = drafted(**WHOLE)
    table = model.effects()
    assert list(table)[:9] == ["condition", "domain", "dose", "factor", "effect", "low", "high", "q", "units"]
    keys = ["condition", "domain", "dose", "factor"]
    both = table.replace({"factor": true_factors(screen, draft)}).merge(screen.effects, on=keys, suffixes=("", "_true"))
    assert len(both) == len(screen.effects) and set(table["units"]) == {3}
    assert both["effect_true"].between(both["low"], both["high"]).mean() > 0.88
    largest = table.groupby("condition")["effect"].max()
    assert all(largest[name] == pytest.approx(draft.conditions[name].effect, rel=0.02) for name in draft.effective)
    points = model.effects("units").query("not control").groupby(keys)["effect"].mean()
    assert np.allclose(points, table.set_index(keys)["effect"].sort_index(), atol=0.05)


def test_a_latent_rises_where_its_effect_does(drafted):
    screen, draft, model = drafted(**WHOLE)
    rows = screen.table.query("domain == 'A'")
    means = pd.DataFrame(model.encode(rows), columns=model.columns).groupby(rows["condition"].to_numpy()).mean()
    assert all(
        means.loc[members[0], factor] > means.loc["control", factor] for factor, members in draft.latents.items()
    )


def test_half_effect_doses_and_differences_between_domains(drafted):
    screen, _, model = drafted(**WHOLE)
    curves = model.effects("doses").dropna(subset="half_dose")
    assert (
        len(curves) >= 5
        and curves["condition"].map(screen.half_doses).between(curves["low"], curves["high"]).mean() > 0.7
    )
    differ = model.effects("domains").query("q < 0.001")
    assert set(differ["condition"]) == {name for name, own in screen.targets.items() if own == ("F1",)}


def test_doses_that_do_not_level_off_give_no_half_effect_dose(fitting):
    doses = np.repeat([0, 0, 1, 2, 4, 8], 4)
    wells = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 5))).add_prefix("x")
    wells = wells.assign(x0=wells["x0"] + 3 * doses, dose=doses, arm=np.where(doses, "drug", "ctrl"))
    assert fitting[1](wells, by="arm", control="ctrl", dose="dose").effects("doses")["half_dose"].isna().all()


def test_what_a_pair_leaves_beyond_the_sum_is_found(fitting):
    screen = simulate_screen(4, 4, pairs=4, rows=20)
    cells, pair = screen.table.copy(), list(screen.targets)[4]
    cells.loc[cells["condition"] == pair, screen.features] += 3 * screen.directions.loc[screen.targets[pair][0]]
    found = fitting[1](cells, **screen.keywords).effects("pairs")
    assert set(found.query("size_q < 0.01")["condition"]) == {pair}
    assert found.query("q < 0.001")["difference"].tolist() == pytest.approx([3], abs=0.8)


@pytest.mark.parametrize("learner", ["linear", "flow"])
def test_a_study_written_by_hand_has_effects_downstream_too(fitting, learner):
    study = lm.Study.from_dict(
        {"graph": "A -> B", "datasets": {"plain": {}, "a": {"hard": ["A"]}, "b": {"hard": ["B"]}}}
    )
    random = np.random.default_rng(0)
    a, e = random.normal(size=(2, 3, 500))
    a[1] = 2 + a[1] / 2
    b = np.where([[True], [True], [False]], a + e, 3 + e / 2)
    rows = np.stack([a, b], axis=2) @ random.normal(size=(2, 5)) + random.normal(0, 0.05, (3, 500, 5))
    model = fitting[0](study, dict(zip(study.datasets, rows, strict=True)), learner=learner)
    found = model.effects().set_index(["condition", "factor"])["effect"].abs()
    assert found.tolist() == pytest.approx([2, 2**0.5, 0, 3 / 2**0.5], abs=0.45)


def test_a_study_without_a_reference_and_a_wrong_table_are_refused(fitting, drafted):
    study = lm.Study.from_dict({"graph": "A", "datasets": {"a": {"hard": ["A"]}, "b": {"hard": ["A"]}}})
    with pytest.raises(lm.LatentmapError, match="name the reference under `control`"):
        fitting[0](study, lm.simulate(study, 100, mixing="sensors"), learner="linear").effects()
    with pytest.raises(lm.LatentmapError, match="did you mean 'doses'"):
        drafted(**WHOLE)[2].effects("dose")


def test_the_command_writes_the_table_of_a_stored_model(run, drafted):
    model = drafted(**WHOLE)[2]
    model.save("model")
    printed = json.loads(run("effects", "model", "--out", "e.csv", "--json").stdout)
    pd.testing.assert_frame_equal(pd.read_csv("e.csv"), model.effects(), check_dtype=False)
    assert printed["evidence"] == "units" and {row["condition"] for row in printed["effects"]} >= {"drug1", "drug4"}
    assert "Half-effect doses" in run("effects", "model", "--out", "d.csv", "--table", "doses").stdout


def test_responders_are_counted_and_each_row_gets_its_probability(run, drafted):
    screen, _, model = drafted(conditions=2, factors=2, idle=1, rows=150, responders=0.7, effect=4, features=10)
    assert model.effects("responders")["share"].tolist() == pytest.approx([0.7, 0.7], abs=0.06)
    model.save("model")
    screen.table.to_csv("cells.csv", index=False)
    run("encode", "model", "cells.csv", "--responders", "--out", "z.csv")
    found, condition = pd.read_csv("z.csv")["responded"], screen.table["condition"]
    assert ((found > 0.5) == screen.responded)[condition.str.startswith("drug")].mean() > 0.93
    assert (found[condition == "control"] == 0).all() and found[condition == "idle1"].isna().all()
    run("encode", "model", "cells.csv", "--responders", "--out", "z.h5ad")
    assert np.allclose(anndata.read_h5ad("z.h5ad").obs["responded"], found, equal_nan=True)
    screen.table[screen.features].to_csv("bare.csv", index=False)
    command = "encode", "model", "bare.csv", "--responders", "--out", "y.csv"
    assert "--dataset" in run(*command, status=2).stderr
    run(*command, "--dataset", "drug1")


def test_two_factors_with_one_direction_give_no_sure_zero_and_no_support(fitting):
    screen = simulate_screen(2, 1, 10, idle=0, rows=20)
    datasets = {"control": {}, "drug1": {"soft": ["A"]}, "drug2": {"soft": ["B"]}}
    keys = {"data": {"file": "-", "by": "condition"}, "unit": "unit", "datasets": datasets}
    model = fitting[0](lm.Study.from_dict({"graph": "A; B"} | keys), screen.table, learner="linear")
    off_target = model.effects().query("not target")
    assert (off_target["high"] > 3).all() and (off_target["low"] < 0).all()
    assert "supported" not in {verdict.effects for verdict in lm.evaluate(model, screen.table).verdicts.values()}


@pytest.mark.parametrize("column", ["well", "plate"])
def test_a_condition_with_a_well_or_a_plate_of_its_own_is_not_supported(fitting, column):
    cells = simulate_screen(1, 1, 10, idle=0, units=12, effect=10).table.drop(columns="unit")
    cells[column] = np.where(cells["condition"] == "control", np.where(cells.index % 2, "p", "q"), "r")
    cells["well"] = cells["condition"] + "-1" if column == "well" else cells.index.map("w{}".format)
    model = fitting[1](cells, by="condition", control="control")
    assert lm.evaluate(model, cells).verdicts["drug1"].effects == "untested"
    assert ("from a batch" in " ".join(model.prediction("drug1").reasons)) == (column == "plate")


def test_wells_that_are_named_by_position_are_replicates_on_each_plate(fitting):
    cells = simulate_screen(2, 2, 10, units=3, control_units=3, rows=20, plates=3).table
    cells = cells.drop(columns="unit").assign(well=cells["condition"].str[::-1])
    model = fitting[1](cells, by="condition", control="control", unit="well", covariates="plate")
    assert set(model.effects()["units"]) == {3}


def test_one_condition_in_three_wells_has_its_true_size():
    for seed in range(5):
        screen = simulate_screen(1, 1, 12, idle=0, control_units=3, rows=40, replicate_sd=0.2, seed=seed)
        found = lm.discover(screen.table, **screen.keywords, progress=False).conditions["drug1"].effect
        assert found == pytest.approx(screen.effects["effect"].item(), rel=0.25)
