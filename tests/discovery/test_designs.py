"""`discover` on screens as they are really run: a few wells or donors, doses, domains, and labels as written."""

import json

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import latentmap as lm
from latentmap.discovery import stability
from latentmap.simulation.screens import simulate_screen


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(stability, "RESAMPLES", 2)


def draft_of(screen, table=None, **options):
    return lm.discover(screen.table if table is None else table, **screen.keywords | options, progress=False)


def by_main_factor(draft):
    groups = {}
    for name in draft.effective:
        groups.setdefault(draft.conditions[name].latents[0], []).append(name)
    return sorted(map(sorted, groups.values()))


def true_groups(screen):
    return sorted(sorted(n for n, own in screen.targets.items() if own == (q,)) for q in screen.directions.index)


def table(changes, rows=100, features=12, seed=0):
    """Independent features. A condition is {feature: shift}."""
    values = np.random.default_rng(seed).normal(size=(len(changes), rows, features))
    for own, shifts in zip(values, changes.values(), strict=True):
        own[:, list(shifts)] += list(shifts.values())
    return pd.DataFrame(np.vstack(values)).add_prefix("G").assign(arm=np.repeat(list(changes), rows))


def notes(draft):
    return " ".join(draft.notes)


@pytest.mark.parametrize(
    "design",
    [
        {"units": 2, "features": 200, "effect": 15},
        {"rows": 20, "plates": 3},
        {"rows": 20, "crossed": True},
        {"units": 1, "control_units": 40, "effect": 15},
        {"conditions": 18, "features": 100, "effect": 20, "remainder": 0.7},
    ],
    ids=["more features than wells", "wells on plates", "donors", "one well each", "remainders"],
)
def test_each_design_gives_the_true_factors_and_no_idle_one(design):
    screen = simulate_screen(**{"effect": 10} | design)
    draft = draft_of(screen)
    assert by_main_factor(draft) == true_groups(screen)
    assert all(draft.conditions[name].detectable < draft.conditions["drug1"].effect for name in ("idle1", "idle2"))
    assert set(lm.load_data(draft.study, screen.table)) == {"control", *screen.targets}


def test_differences_between_wells_are_no_effects_once_the_wells_are_named():
    screen = simulate_screen(0, 1, idle=10, rows=50)
    assert not draft_of(screen).latents
    unnamed = draft_of(screen, unit=None)
    assert len(unnamed.effective) > 5 and "'unit' looks like a unit" in notes(unnamed)


def test_changes_without_replicates_are_grouped_and_not_tested():
    screen = simulate_screen(12, 3, 60, idle=0, remainder=0.2)
    changes = screen.changes.reset_index().drop(columns=["domain", "dose"])
    draft = lm.discover(changes, "condition", differences=True, progress=False)
    assert by_main_factor(draft) == true_groups(screen) and draft.study.differences
    found = json.loads(json.dumps(draft.to_json(), allow_nan=False))["conditions"]["drug1"]
    assert found["q"] is found["stability"] is None and "no p-values" in notes(draft)


def test_without_a_control_the_mean_of_the_conditions_serves():
    draft = lm.discover(table({"A": {0: 4}, "B": {0: -4}, "C": {}}), "arm", progress=False)
    assert by_main_factor(draft) == [["A", "B"]] and draft.study.control == ()
    assert "compared with the mean" in notes(draft)


def test_a_stated_count_also_holds_for_changes_with_remainders():
    assert len(draft_of(simulate_screen(18, 3, 100, effect=20, remainder=0.7), latents=5).latents) == 5


def test_a_response_that_all_share_does_not_swallow_the_others():
    changes = {f"{name}{n}": {0: 6, own: 2} for own, name in enumerate("ABC", 1) for n in (1, 2)}
    draft = lm.discover(table({"ctrl": {}} | changes, rows=400), "arm", "ctrl", progress=False)
    assert by_main_factor(draft) == [["A1", "A2"], ["B1", "B2"], ["C1", "C2"]]
    assert set(draft.latents["Shared"]) == set(changes)
    assert draft.conditions["A1"].effects["Shared"] == pytest.approx(6, rel=0.15)


def test_an_own_transcript_is_reported_and_makes_no_factor():
    screen = table({"ctrl": {}, "G50": {50: -3}, "G51": {51: -3, 0: 2, 1: 2}}, features=60)
    draft = lm.discover(screen, "arm", "ctrl", progress=False)
    assert draft.effective == ("G51",) and draft.conditions["G50"].own_transcript == pytest.approx(-3, abs=0.6)
    assert "Nothing but their own transcript was found to change in: G50" in notes(draft)


@pytest.mark.parametrize("control", ["nt-*", ["NT-1", "NT-2", "NT-3"]])
def test_several_controls_are_pooled_and_compared(control):
    screen = table({"NT-1": {}, "NT-2": {}, "NT-3": {5: 1.5}, "A": {0: 3}, "sham": {}})
    draft = lm.discover(screen, "arm", control, progress=False)
    assert draft.effective == ("A",) and "the farthest, NT-3, by 0.9" in notes(draft)
    assert len(lm.load_data(draft.study, screen)["control"]) == 300


@pytest.mark.parametrize("sign", "+|;_")
def test_combinations_and_padding_are_read_as_written(sign):
    changes = {"ctrl": {}, "A": {0: 3}, "ctrl+A": {0: 3}, "B+ctrl": {1: 3}, "C": {2: 3}, "nan": {0: 1, 3: 3}}
    changes |= {sign.join("AB"): {0: 3, 1: 3}, sign.join("BA"): {0: 3, 1: 3}, sign.join("ABC"): {0: 3, 1: 3, 2: 3}}
    draft = lm.discover(table(changes), "arm", "ctrl", progress=False)
    assert set(draft.latents) == set(draft.conditions[sign.join("ABC")].latents) == {"A", "B", "C"}
    assert draft.study.conditions["A"] == ("A", "ctrl+A") and len(draft.study.datasets) == 6
    assert "'nan' is taken for none" in notes(draft)


def test_guides_are_pooled_under_their_gene_with_their_agreement():
    changes = {"NT": {}, "STAT1g1": {0: 3}, "STAT1g2": {0: 2}, "STAT1g3": {0: 3}, "STAT1g4": {1: 2}}
    draft = lm.discover(table(changes | {f"sham{n}": {} for n in range(20)}), "arm", "NT", progress=False)
    assert list(draft.latents) == ["STAT1"] and list(draft.study.datasets)[:3] == ["NT", "STAT1", "sham0"]
    assert draft.conditions["STAT1g1"].agreement > 0.8 > 0.3 > draft.conditions["STAT1g4"].agreement


def test_a_compound_is_one_dataset_and_a_turning_dose_is_named():
    screen = simulate_screen(4, 2, doses=(0.1, 1, 10, 100), effect=20)
    wells = screen.table.copy()
    wells.loc[(wells["condition"] == "drug1") & (wells["dose"] == 100), "x30"] += 60
    draft = draft_of(screen, wells)
    assert by_main_factor(draft) == true_groups(screen) and len(draft.study.datasets) == 7
    assert {name: found.turns_at for name, found in draft.conditions.items() if found.turns_at} == {"drug1": 100}


def test_domains_shift_where_their_controls_differ_and_share_only_effects_that_agree():
    home = table({"ctrl": {}, "A": {0: 3}, "B": {1: 3}, "C": {2: 3}, "D": {3: 3}}, rows=200)
    away = table({"ctrl": {}, "A": {0: 3}, "B": {1: 3}, "C": {2: 1.5}, "D": {}}, rows=200, seed=1)
    screen = pd.concat([home.assign(site="home"), away.assign(site="lab", G1=away["G1"] + 2)])
    draft = lm.discover(screen, "arm", "ctrl", domain="site", progress=False)
    study = draft.study
    assert [change.latent for change in study.domains["lab"].shifts] == ["B"] and not study.domains["home"].shifts
    assert [q for q in "ABCD" if study.mechanism(f"{q} in home", q) == study.mechanism(f"{q} in lab", q)] == ["A"]
    assert draft.conditions["D"].latents == ("D",) and not draft.conditions["D"].domains["lab"].latents
    assert len(lm.load_data(study, screen)) == 10


@pytest.mark.parametrize("units", [2, 3])
def test_an_outlying_well_is_named_and_makes_no_factor(units):
    screen = simulate_screen(units=units, effect=12)
    wells = screen.table.copy()
    place = wells.index[wells["condition"] == "idle1"][0]
    wells.loc[place, screen.features] += np.random.default_rng(0).normal(0, 10, 30)
    draft = draft_of(screen, wells)
    assert by_main_factor(draft) == true_groups(screen)
    assert (f"{wells['unit'][place]} of idle1" if units > 2 else "far apart") in notes(draft)


def test_a_condition_that_hardly_shares_a_batch_or_a_position_is_named():
    screen = table({"ctrl": {}, "A": {0: 3}, "sham": {}}, rows=200, features=30)
    is_late = (screen["arm"] == "sham") & (screen.index % 40 > 0)
    screen.iloc[:, :30] += 3 * is_late.to_numpy()[:, None]
    draft = lm.discover(screen.assign(day=is_late), "arm", "ctrl", covariates="day", progress=False)
    assert draft.effective == ("A",) and "hardly be told from their batch" in notes(draft)
    wells = table({"ctrl": {}, "A": {0: 9}}, rows=6).assign(well=[*"ababab", *"cccccc"])
    assert "one value of 'well', which no control has, in: A" in notes(
        lm.discover(wells, "arm", "ctrl", progress=False)
    )


def cells_of(screen):
    counts = np.random.default_rng(0).poisson(np.exp(1 + 0.2 * screen.table[screen.features].to_numpy()))
    obs = screen.table[["condition", "unit"]].rename(index="cell{}".format)
    return anndata.AnnData(sparse.csr_matrix(counts.astype("f4")), obs)


def effects(draft):
    return {name: found.effect for name, found in draft.conditions.items() if found.latents}


def test_a_file_is_streamed_and_a_view_of_it_names_no_file(tmp_path, monkeypatch):
    screen = simulate_screen(rows=30)
    cells_of(screen).write_h5ad(tmp_path / "cells.h5ad")
    monkeypatch.setattr("latentmap.data.lazy._CHUNK_CELLS", 9000)
    in_memory, backed = draft_of(screen, cells_of(screen), counts=True), anndata.read_h5ad(tmp_path / "cells.h5ad", "r")
    assert effects(draft_of(screen, backed, counts=True)) == pytest.approx(effects(in_memory), rel=1e-3)
    view = draft_of(screen, backed[backed.obs["condition"] != "drug1"], counts=True)
    with pytest.raises(lm.LatentmapError, match="has no file"):
        lm.load_data(view.study)


def test_a_dask_array_is_reduced_on_its_cluster():
    distributed, array = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    screen = simulate_screen(rows=30)
    cells = cells_of(screen)
    expected = effects(draft_of(screen, cells, counts=True))
    cells.X = array.from_array(cells.X.toarray(), chunks=(400, 20)).map_blocks(sparse.csr_matrix)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        with distributed.get_task_stream() as tasks:
            found = effects(draft_of(screen, cells, counts=True))
        assert len({task["worker"] for task in tasks.data if "applied" in str(task["key"])}) == 2
    assert found == pytest.approx(expected, rel=1e-3)


def test_labels_are_joined_by_id_and_kept_in_the_study(run):
    screen = table({"ctrl": {}, "A": {0: 3}}).rename(index="cell{}".format).rename_axis("barcode")
    screen.drop(columns="arm").to_csv("cells.csv")
    screen["arm"].iloc[:4:-1].to_csv("calls.csv")
    command = "discover", "cells.csv", "--by", "arm", "--control", "ctrl", "--labels", "calls.csv", "--out", "s.yaml"
    assert "no label: 5 rows" in run(*command).stdout
    assert {name: len(rows) for name, rows in lm.load_data("s.yaml").items()} == {"ctrl": 95, "A": 100}
