"""What `discover` finds in simulated screens."""

import numpy as np
import pandas as pd
import pytest

import latentmap as lm
from benchmarks.screens import edge_scores, placed_right, stacked, true_study
from benchmarks.worlds import simulated
from latentmap.data.splitting import HELD_OUT, fingerprints, split
from latentmap.effects.experiment import Experiment
from latentmap.stats import preprocessing


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr("latentmap.discovery.stability.RESAMPLES", 4)


def screen(conditions, *, rows=400, features=40, factors=4, noise=0.5, seed=0):
    """Independent factors behind noisy sensors. A condition is {factor: shift} or {factor: (shift, spread)}."""
    random = np.random.default_rng(seed)
    mixing, parts = random.normal(size=(factors, features)), []
    for name, changes in ({"ctrl": {}} | conditions).items():
        z = random.normal(size=(rows[name] if isinstance(rows, dict) else rows, factors))
        for factor, change in changes.items():
            shift, spread = change if isinstance(change, tuple) else (change, 1)
            z[:, factor] = shift + spread * z[:, factor]
        values = z @ mixing + noise * random.normal(size=(len(z), features))
        parts.append(pd.DataFrame(values).add_prefix("x").assign(arm=name))
    return pd.concat(parts, ignore_index=True)


def discover(table, **options):
    return lm.discover(table, "arm", "ctrl", progress=False, **options)


def groups(draft):
    return sorted(sorted(members) for members in draft.latents.values())


def test_counts_with_hard_interventions_give_the_targets_and_the_graph():
    study = true_study(10, 24, 4, seed=0, measurement="counts", covariates=["batch"])
    cells = stacked(simulated(study, 0, 400, 1000, features=200, nuisance=2, depth=2000))
    draft = lm.discover(cells, "condition", "plain", covariates="batch", counts=True, hard=True, progress=False)
    scores = edge_scores(study, draft)
    assert placed_right(study, draft.latents) == 1
    assert min(scores["precision"], scores["recall"]) >= 0.9
    assert scores["confounders"] == [1, 0, 1]
    assert draft.study.graph.directed and all(draft.study.dataset(name).hard for name in draft.effective)


@pytest.mark.parametrize("features", [4, 40, 300])
def test_opposite_senses_share_a_factor_and_a_diagonal_hits_two(features):
    conditions = {"A_up": {0: 2}, "A_down": {0: -1.5}, "B": {1: 2}, "both": {0: 2, 1: -1.5}, "sham": {}}
    draft = discover(screen(conditions, features=features, factors=3, seed=1))
    assert {factor: set(own) for factor, own in draft.latents.items()} == {
        "A": {"A_up", "A_down", "both"},
        "B": {"B", "both"},
    }
    assert draft.no_effect == ("sham",) and not draft.directed


def test_a_change_of_spread_alone_is_an_effect():
    draft = discover(
        screen({"A": {0: 2}, "calm": {0: (0, 0.5)}, "wide": {1: (0, 2)}, "wider": {1: (0, 3)}, "sham": {}})
    )
    assert groups(draft) == [["A", "calm"], ["wide", "wider"]]
    assert draft.conditions["calm"].spread == pytest.approx(0.5, abs=0.1)


def test_a_combination_has_the_mechanisms_of_its_parts_unless_it_does_something_new():
    conditions = {"A": {0: 2}, "B+ctrl": {1: 2}, "C": {}, "D": {}, "A+B": {0: 2, 1: 2}, "A+C": {0: 2}, "C+D": {2: 2}}
    draft = discover(screen(conditions))
    changes = draft.study.changes
    assert changes("A+B") == changes("A") | changes("B") and len(changes("A+B")) == 2
    assert changes("A+C") == changes("A")
    assert draft.latents["C_D"] == ("C+D",) and "C+D" in " ".join(draft.notes)


def test_only_conditions_that_differ_count_as_separate_evidence():
    draft = discover(screen({"g1": {0: 2}, "g2": {0: 2}, "g3": {0: 1}, "sham": {}}))
    assert sorted(map(sorted, draft.study.regimes)) == [["ctrl", "sham"], ["g1", "g2"], ["g3"]]


def test_a_faint_effect_is_called_weak_and_a_small_condition_unsure():
    rows = {"ctrl": 400, "strong": 400, "faint": 400, "tiny": 10}
    draft = discover(screen({"strong": {0: 1}, "faint": {1: 0.42}, "tiny": {}}, rows=rows))
    assert draft.conditions["faint"].is_weak and not draft.conditions["strong"].is_weak
    assert "weak" in str(draft).lower() and "Too few rows to show an effect of the usual size: tiny" in str(draft)


@pytest.mark.parametrize("tails", [lambda x: x, lambda x: np.exp(x / 2)], ids=["normal", "heavy"])
def test_shuffled_labels_give_nothing(tails):
    rows = {"ctrl": 200, "A": 200, "B": 60, "C": 15}
    table = screen({"A": {0: 3}, "B": {1: (0, 3)}, "C": {2: 3}}, rows=rows, features=12)
    values = tails(table.drop(columns="arm"))
    drafts = [discover(values.assign(arm=np.random.default_rng(n).permutation(table["arm"]))) for n in range(20)]
    assert sum(bool(draft.latents) for draft in drafts) <= 1


def test_a_batch_that_goes_with_a_condition_is_no_effect():
    table, random = screen({"A": {0: 2}, "sham": {}}), np.random.default_rng(0)
    table["plate"] = np.where(random.random(len(table)) < np.where(table["arm"] == "sham", 0.9, 0.2), "p1", "p2")
    table.iloc[:, :40] += np.outer(table["plate"] == "p1", random.normal(size=40))
    assert discover(table).no_effect == ()
    assert discover(table, covariates=["plate"]).no_effect == ("sham",)
    table["plate"] = np.where(table["arm"] == "sham", "p3", table["plate"])
    assert "cannot be told from sham" in " ".join(discover(table, covariates=["plate"]).notes)


def test_a_stated_number_of_factors_is_kept():
    table = screen({"A": {0: 3}, "B": {1: 3}, "C": {2: 1}})
    fewer, more = discover(table, latents=2), discover(table, latents=4)
    assert list(fewer.latents) == ["A", "B"] or list(fewer.latents) == ["B", "A"]
    assert fewer.conditions["C"].fits_poorly
    assert more.latents["Unmoved"] == () and len(more.study.latents) == 4


def test_neither_held_out_rows_nor_the_order_of_rows_inform_the_draft(monkeypatch):
    table, read = screen({"A": {0: 2}, "B": {1: 2}}, features=6), []
    draft = discover(table)
    again = discover(table.sample(frac=1, random_state=0))
    assert again.conditions == draft.conditions

    reduce = Experiment.reduce
    monkeypatch.setattr(Experiment, "reduce", lambda d, source, **k: read.extend(source.rows) or reduce(d, source, **k))
    discover(table)
    data = lm.load_data(draft.study, table)
    parts = split(data.rows, {name: fingerprints(values) for name, values in data.items()})
    held_out = {row for name in data for row in np.flatnonzero(table["arm"] == name)[parts[name] == HELD_OUT]}
    assert len(held_out) == 120 and set(read) == set(range(len(table))) - held_out


def test_of_very_many_features_those_of_the_programs_are_kept(monkeypatch):
    monkeypatch.setattr(preprocessing, "MOST_FEATURES", 60)
    table = screen({"A": {0: 2}, "B": {1: 2}}, rows=200)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(table), 400))).add_prefix("n")
    assert groups(discover(pd.concat([noise, table], axis=1))) == [["A"], ["B"]]


def test_more_features_than_rows_keep_the_factors_apart():
    table = screen({"A": {0: 4}, "B": {1: 4}, "C": {2: 4}, "sham": {}}, rows=30, features=600)
    assert groups(discover(table)) == [["A"], ["B"], ["C"]]


def test_a_sensor_that_drifts_between_experiments_splits_no_factor():
    table = screen({"A1": {0: 2}, "A2": {0: 4}, "B1": {1: 2}, "B2": {1: 4}}, features=8, factors=3, noise=0.1)
    table["x0"] += table["arm"].map({"ctrl": 0, "A1": 0.15, "A2": -0.15, "B1": -0.15, "B2": 0.15})
    assert groups(discover(table)) == [["A1", "A2"], ["B1", "B2"]]


def test_a_correlation_that_no_condition_cuts_gives_no_link():
    table = screen({"A": {0: 3}, "B": {1: 3}}, features=2, factors=2, noise=0)
    common = np.random.default_rng(1).normal(size=len(table))
    means = table.groupby("arm").mean()
    table[["x0", "x1"]] += np.outer(common, means.loc["A"] + means.loc["B"]) / 3
    draft = discover(table, hard=True)
    assert len(draft.latents) == 2 and not draft.edges and "stay correlated whichever is hit" in draft.notes[-1]


@pytest.mark.parametrize("spread", [1, 0.5])
def test_hard_conditions_that_only_shift_are_pointed_out(spread):
    draft = discover(screen({"A": {0: (2, spread)}, "B": {1: (2, spread)}}), hard=True)
    assert any("without --hard" in note for note in draft.notes) == (spread == 1)


def test_a_factor_that_is_a_sum_of_three_others_spoils_no_edge():
    conditions = {"A": {0: 3}, "B": {1: 3}, "C": {2: 3}, "all": {0: 1.5, 1: 1.5, 2: 1.5}}
    draft = discover(screen(conditions, rows=dict.fromkeys(["ctrl", *conditions], 600) | {"all": 200}), hard=True)
    assert not draft.edges and "No edges were estimated for all:" in " ".join(draft.notes)


def test_copied_rows_intensities_and_similar_factors_are_pointed_out():
    table = screen({"A": {0: 3}, "B": {1: 3}}, features=6, rows=150)
    assert not discover(table).notes
    assert "Exactly like another row of their condition: 450 rows" in discover(pd.concat([table, table])).notes[0]
    intensities = np.exp(table.drop(columns="arm")).assign(arm=table["arm"])
    assert "Take their logarithms" in discover(intensities).notes[-1]
    assert "may be one factor" in discover(screen({"A": {0: 3}, "B": {0: 3, 1: 2.6}}, features=6)).notes[0]


def test_a_notebook_shows_the_picture_and_keeps_labels_as_text():
    shown = discover(screen({"<b>$A$": {0: 2}}, rows=100, features=6))._repr_html_()
    assert "<svg" in shown and "effect and stability" in shown and "<b>" not in shown and "&lt;b&gt;$A$" in shown
