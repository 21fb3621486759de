"""Predictions of pairs, doses and domains that were not run."""

import json

import numpy as np
import pandas as pd
import pytest

import latentmap as lm
from latentmap.simulation.screens import simulate_screen


def table(changes, rows=200, seed=0, **columns):
    """Eight independent features. A condition is {feature: shift}."""
    values = np.random.default_rng(seed).normal(size=(len(changes), rows, 8))
    for own, shifts in zip(values, changes.values(), strict=True):
        own[:, list(shifts)] += list(shifts.values())
    return pd.DataFrame(np.vstack(values)).add_prefix("x").assign(arm=np.repeat(list(changes), rows), **columns)


def error(prediction, true):
    return ((prediction.values["change"] - true) ** 2).sum()


def covered(prediction, true):
    return true.between(prediction.in_order["low"], prediction.in_order["high"]).mean()


@pytest.fixture(scope="module")
def pairs(fitting):
    screen = simulate_screen(12, 2, 80, idle=0, pairs=20, effect=12, remainder=0.1, control_units=24)
    held_out = list(screen.targets)[-8:]
    model = fitting[1](screen.table[~screen.table["condition"].isin(held_out)], **screen.keywords)
    return screen, held_out, model


def test_a_pair_beats_the_plain_sum_and_says_how_such_pairs_did(pairs):
    screen, held_out, model = pairs
    true = {name: screen.changes.loc[name].iloc[0] for name in held_out}
    found = {name: model.prediction(name.split("+")) for name in held_out}
    plain = sum(((one.values["additive"] - one.values["reference"] - true[n]) ** 2).sum() for n, one in found.items())
    assert sum(error(one, true[name]) for name, one in found.items()) < 0.7 * plain
    assert np.mean([covered(one, true[name]) for name, one in found.items()]) > 0.9
    [trial] = found[held_out[0]].trials
    assert (trial.cases, found[held_out[0]].basis) == (12, "extrapolated") and trial.error < trial.baseline_error
    assert model.predict(held_out[0]).equals(model.predict(held_out[0].split("+")))


def test_a_pair_that_was_run_is_observed_and_shifts_on_one_factor_add(pairs):
    screen, _, model = pairs
    assert model.prediction(list(screen.targets)[12].split("+")[::-1]).basis == "observed"
    effects = [
        model.prediction(names).factors["effect"].max()
        for names in ("drug1", "drug3", ["drug1", "drug3", "drug5"], "drug5")
    ]
    assert effects[2] == pytest.approx(effects[0] + effects[1] + effects[3], rel=0.1)


def test_suggestions_were_not_run_and_follow_the_named_factor(pairs):
    screen, held_out, model = pairs
    run = {frozenset(name.split("+")) for name in screen.targets if name not in held_out}
    uncertain = model.suggest(top=10)
    assert uncertain["uncertainty"].is_monotonic_decreasing
    assert not run & {frozenset(name.split("+")) for name in uncertain["condition"]}
    for factor in model.effects("factors")["factor"]:
        parts = model.suggest(factor, 1)["condition"].item().split("+")
        assert all(model.study.changes(part).keys() == {factor} for part in parts)


def test_a_dose_is_read_off_the_curve_and_one_beyond_the_range_is_called_so(run, fitting):
    screen = simulate_screen(4, 2, doses=(0.1, 0.3, 1, 3, 10, 100), rows=10, effect=10)
    model = fitting[1](screen.table.query("not (condition == 'drug1' and dose == 1)"), **screen.keywords)
    true, found = screen.changes.loc["drug1", "A", 1], model.prediction("drug1", dose=1)
    assert error(found, true) < 0.05 * (true**2).sum() and covered(found, true) > 0.85
    assert "beyond the measured range, 0.1 to 100" in model.prediction("drug1", dose=500).reasons[0]
    assert model.prediction("drug1", dose=3).basis == "observed"
    model.save("model")
    command = "predict", "model", "--combine", "drug1", "--dose", 1, "--out", "p.csv", "--intervals", "i.csv"
    printed = json.loads(run(*command, "--json").stdout)
    assert printed["basis"] == "extrapolated" and printed["trials"][0]["kind"] == "doses"
    assert np.allclose(pd.read_csv("i.csv", index_col="feature"), found.in_order[["change", "low", "high"]])
    assert np.allclose(pd.read_csv("p.csv").iloc[0], model.predict("drug1", dose=1))
    assert "each held out in turn" in " ".join(run(*command, "--force").stdout.split())


@pytest.fixture(scope="module")
def sites(fitting):
    """A moves x0 and B moves x1. Only the controls were measured in `twin`, `raised` and `odd`."""
    home = table({"ctrl": {}, "A": {0: 3}, "B": {1: 3}}, site="home")
    others = {"twin": {}, "raised": {1: 2}, "odd": {7: 3}}
    away = [table({"ctrl": own}, seed=n, site=name) for n, (name, own) in enumerate(others.items(), 1)]
    return fitting[1](pd.concat([home, *away]), by="arm", control="ctrl", domain="site")


@pytest.mark.parametrize(
    ("condition", "domain", "basis", "reason"),
    [
        ("A", "home", "observed", ""),
        ("B", "twin", "transported", "home and twin differ in no mechanism"),
        ("A", "raised", "transported", "differ only in B"),
        ("B", "raised", "extrapolated", "raised differs from the other domains in B"),
        ("A", "odd", "extrapolated", "differ in more than the drafted factors"),
    ],
)
def test_an_effect_is_transported_only_where_the_diagram_allows(sites, condition, domain, basis, reason):
    found = sites.prediction(condition, domain=domain)
    assert found.basis == basis and reason in " ".join(found.reasons)
    assert found.values["change"].max() == pytest.approx(3, abs=0.3)
    assert found.values["reference"]["x1"] == pytest.approx(2 * (domain == "raised"), abs=0.25)


def test_like_domains_count_more_in_an_extrapolation(fitting):
    kinds = {"T1": 0, "T2": 0, "T3": 0, "B1": 3, "B2": 3, "B3": 3}
    cells = pd.concat(
        table({"ctrl": {7: size}, "BCR": {7: size, 0: size}}, seed=n, site=name)
        for n, (name, size) in enumerate(kinds.items())
    )
    model = fitting[1](cells.query("not (site == 'B3' and arm == 'BCR')"), by="arm", control="ctrl", domain="site")
    found = model.prediction("BCR", domain="B3")
    assert found.values["change"]["x0"] == pytest.approx(3, abs=0.4)
    assert found.weights["B1"] + found.weights["B2"] > 0.9
    assert model.suggest()[["condition", "domain"]].to_numpy().tolist() == [["BCR", "B3"]]


def test_the_baseline_is_given_where_it_did_better(fitting):
    """Each domain's effect is most unlike that of the domain with the nearest controls."""
    kinds = {"a": (0, 2), "b": (1, 6), "c": (10, 2), "d": (11, 6), "e": (20, 2), "f": (21, 6)}
    cells = [table({"ctrl": {7: x}, "S": {7: x, 0: y}}, seed=x, site=name) for name, (x, y) in kinds.items()]
    model = fitting[1](
        pd.concat([*cells, table({"ctrl": {7: -5}}, site="new")]), by="arm", control="ctrl", domain="site"
    )
    found = model.prediction("S", domain="new")
    assert found.values["change"]["x0"] == pytest.approx(4, abs=0.2) and "that is what is given" in " ".join(
        str(found).split()
    )


def test_a_model_that_misses_its_own_data_is_called_out(fitting):
    """The study shares one mechanism between domains, of which only one responds."""
    shifts = {"T1": 0, "T2": 0, "T3": 0, "B": 3}
    rows = {
        f"{arm} {name}": table({arm: {0: size * (arm == "stim")}}, seed=n).drop(columns="arm")
        for n, (name, size) in enumerate(shifts.items())
        for arm in ("rest", "stim")
    }
    datasets = {name: {"domain": name[5:], "soft": {"A": "x"} if "stim" in name else {}} for name in rows}
    study = lm.Study.from_dict({"graph": "A", "domains": {name: {} for name in shifts}, "datasets": datasets})
    model = fitting[0](study, rows, learner="linear")
    with pytest.warns(lm.LatentmapWarning, match=r"gives back only \d+% of the change of stim B: x0 changed by \+3"):
        assert model.predict("stim B")["x0"] == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"datasets": "AA"}, "unknown condition 'AA'.*did you mean 'A'"),
        ({"datasets": "A", "domain": "twins"}, "unknown domain 'twins'.*did you mean 'twin'"),
        ({"datasets": "A", "dose": 1}, "has no doses"),
        ({"datasets": "ctrl"}, "several domains.*--domain"),
    ],
)
def test_a_wrong_request_gets_its_cause_and_the_nearest_names(sites, asked, message):
    with pytest.raises(lm.LatentmapError, match="(?s)" + message):
        sites.predict(**asked)


def test_no_effect_is_transported_where_its_like_fail_to_carry_over(fitting):
    home = table({"ctrl": {}, "A": {0: 3}, "A2": {0: 3}}, site="T")
    cells = pd.concat([home, table({"ctrl": {}, "A": {}}, seed=1, site="B")])
    found = fitting[1](cells, by="arm", control="ctrl", domain="site").prediction("A2", domain="B")
    assert found.basis == "extrapolated" and "A moves the same factors differently" in found.reasons[-1]
    assert found.values["low"]["x0"] < 0.5


def test_domains_without_replicates_still_give_a_prediction(fitting):
    cells = pd.concat([table({"ctrl": {}, "A": {0: 30}}, 1, n, site=name) for n, name in enumerate("xyz")])[:-1]
    found = fitting[1](cells, by="arm", control="ctrl", domain="site").predict("A", domain="z")
    assert found["x0"] == pytest.approx(30, abs=5)
