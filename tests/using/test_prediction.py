import json
import re

import numpy as np
import pandas as pd
import pytest

import latentmap as lm

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")


def fitted(graph, datasets, unrun, **keys):
    """A model that has seen no row of the dataset `unrun`, and all the simulated rows."""
    study = lm.Study.from_dict({"graph": graph, "datasets": datasets} | keys)
    data = lm.simulate(study, 3000, mixing="sensors", features=8, sensor_noise=0.2)
    rows = {name: data[name] for name in data if name != unrun}
    return lm.fit(study, rows, learner="linear", effort=0.25, progress=False), data


def errors(values, rows):
    return np.abs(np.asarray(values) - rows.mean(axis=0)) / rows.std(axis=0)


def test_a_double_intervention_on_a_chain_is_not_additive(tmp_path):
    both = {"hard": {"A": "x", "B": "y"}}
    datasets = {"plain": {}, "a": {"hard": {"A": "x"}}, "b": {"hard": {"B": "y"}}, "both": both}
    model, data = fitted("A -> B", datasets, "both")
    model.save(tmp_path)
    model = lm.Model.load(tmp_path)
    assert (model.datasets, tuple(model.study.datasets)) == (tuple(datasets), ("plain", "a", "b"))
    assert errors(model.predict(["a", "b"]), data["both"]).max() < 0.1
    additive = model.predict(["b", "a", "a"], additive=True)
    assert np.allclose(additive, model.predict("a") + model.predict("b") - model.predict("plain"))
    assert errors(additive, data["both"]).max() > 0.5
    drawn = model.sample("both", 3000)
    assert np.array_equal(drawn, model.sample(["a", "b"], 3000))
    assert np.allclose(drawn.std(axis=0), data["both"].std(axis=0), rtol=0.1)
    with pytest.raises(lm.LatentmapError, match="had no rows in the fit"):
        model.encode(drawn, dataset="both")


def test_shallow_counts_do_not_inflate_a_predicted_change():
    """A cell says little of its latents here, so a law fitted to their estimates would be far too steep."""
    datasets = {"plain": {}, "a": {"soft": ["A"]}, "b": {"soft": ["B"]}}
    study = lm.Study.from_dict({"graph": "A; B", "measurement": "counts", "datasets": datasets})
    data = lm.simulate(study, 3000, seed=101, mixing="sensors", features=40, effects="mild", nuisance=3, depth=30)
    model = lm.fit(study, data, learner="linear", progress=False)
    shares, plain = {name: data[name].sum(axis=0) / data[name].sum() for name in data}, model.predict("plain")
    for name in "ab":
        true, predicted = shares[name] - shares["plain"], (model.predict(name) - plain) / plain.sum()
        assert ((predicted - true) ** 2).sum() < 0.15 * (true**2).sum()


def test_an_intervention_is_carried_to_another_domain():
    datasets = {
        "home": {"domain": "home"},
        "away": {"domain": "away"},
        "trial": {"domain": "home", "soft": {"B": "x"}},
        "trial away": {"domain": "away", "soft": {"B": "x"}},
    }
    model, data = fitted("A -> B", datasets, "trial away", domains={"home": {}, "away": {"shifts": ["A"]}})
    assert errors(model.predict("trial away"), data["trial away"]).max() < 0.1
    with pytest.raises(lm.LatentmapError, match="different domains 'away' and 'home'"):
        model.predict(["away", "trial"])


def test_both_ends_of_a_confounded_chain():
    datasets = {f"{latent}{n}": {"hard": {latent: f"x{n}"}} for latent in "ABC" for n in (1, 2)}
    model, data = fitted(
        "A <-> B; B <-> C", {"plain": {}, **datasets, "ends": {"hard": {"A": "x1", "C": "x1"}}}, "ends"
    )
    assert errors(model.predict(["A1", "C1"]), data["ends"]).max() < 0.15


def test_what_the_data_cannot_tell_is_refused():
    datasets = {"plain": {}, "a": {"soft": ["A"]}, "a2": {"hard": ["A"]}, "b": {"soft": ["B"]}}
    with pytest.raises(lm.LatentmapError, match="'b' has no data"):
        fitted("A <-> B", datasets, "b")
    model, _ = fitted("A <-> B", datasets, None)
    refusals = {
        ("a", "a2"): "'a' and 'a2' both intervene on A",
        ("a", "b"): "confounded latents are learned only together",
        ("a", "c"): "unknown dataset 'c'",
        (): "no dataset is named",
    }
    for names, cause in refusals.items():
        for use in (model.predict, lambda names: model.sample(names, 1)):
            with pytest.raises(lm.LatentmapError, match=cause):
                use(names)


def test_without_a_plain_dataset_there_may_be_no_additive_guess(tmp_path):
    model, _ = fitted("A; B", {"x,1": {"hard": ["A"]}, "y": {"hard": ["A"], "soft": ["B"]}}, None)
    found = lm.predict_file(model, tmp_path / "p.csv", datasets="x,1")
    assert found.to_json()["additive"] is None
    assert "There is no additive guess" in str(found)


def test_the_predict_command(run, world):
    _, model, folder = world(counts=True)
    printed = json.loads(run("predict", folder / "model", "--combine", "a, b", "--out", "p.csv", "--json").stdout)
    written = pd.read_csv("p.csv")
    assert (len(written), tuple(written)) == (1, model.features)
    assert written.iloc[0].to_dict() == pytest.approx(printed["predicted"])
    assert printed["additive"] == pytest.approx(model.predict(["a", "b"], additive=True).to_dict())
    assert written.to_numpy().sum() == pytest.approx(world(counts=True).data["plain"].sum(axis=1).mean(), rel=0.03)
    assert "additive guess" in run("predict", folder / "model", "--combine", "a+b", "--out", "q.csv").stdout
    assert "No feature changes" in run("predict", folder / "model", "--combine", "plain", "--out", "n.csv").stdout
    assert "both intervene" in run("predict", folder / "model", "--combine", "a,a2", "--out", "r.csv", status=2).stderr


def test_a_draft_is_called_one_and_its_nuisance_is_only_in_the_file(run):
    study = lm.Study.from_dict({"drafted": True, "graph": "A", "datasets": {"plain": {}, "a": {"hard": ["A"]}}})
    data = lm.simulate(study, 300, mixing="sensors", sensor_noise=0.3, nuisance=2)
    lm.fit(study, data, learner="linear", out="m", progress=False)
    shown = run("loadings", "m", "--out", "l.csv")
    assert [line.split()[0] for line in shown.stdout.splitlines() if re.match(r"  \S", line)] == ["A"]
    assert list(pd.read_csv("l.csv")) == ["feature", "A", "Extra.1", "Extra.2"]
    assert "is a draft" in shown.stderr
    assert "is a draft" in run("predict", "m", "--combine", "a", "--out", "p.csv").stderr


def test_counts_are_predicted_at_the_controls_total_wherever_it_is_listed():
    datasets = {"knockout": {"hard": ["A"]}, "control": {}}
    study = lm.Study.from_dict({"graph": "A", "measurement": "counts", "datasets": datasets})
    data = lm.simulate(study, 300, mixing="sensors", depth=300)
    rows = {"knockout": 3 * data["knockout"], "control": data["control"]}
    predicted = lm.fit(study, rows, learner="linear", progress=False).predict("knockout")
    assert predicted.sum() == pytest.approx(data["control"].sum() / 300, rel=0.05)


def test_the_loadings_command(run, world):
    _, model, folder = world()
    printed = json.loads(run("loadings", folder / "model", "--out", "l.csv", "--top", 2, "--json").stdout)
    written = pd.read_csv("l.csv")
    assert list(written) == ["feature", *model.columns]
    unit = np.eye(len(model.columns))[:1]
    assert written["A"].to_numpy() == pytest.approx((model.decode(unit) - model.decode(0 * unit))[0])
    first, _ = printed["top"]["B"]
    assert first["feature"] == model.loadings(relative=True)["B"].abs().idxmax()
    assert f"  B  {first['feature']} (" in run("loadings", folder / "model", "--out", "l.npy").stdout


def test_a_repeated_dataset_is_combined_or_refused(run, world):
    _, model, folder = world()
    twice = ["--dataset", "a", "--dataset", "b"]
    run("sample", folder / "model", *twice, "--rows", 5, "--out", "s.npy")
    run("sample", folder / "model", "--dataset", "a,b", "--rows", 5, "--out", "t.npy")
    for name in ("s.npy", "t.npy"):
        assert np.array_equal(np.load(name), model.sample(["a", "b"], 5))
    for command in ("encode", "edit"):
        refused = run(command, folder / "model", folder / "a.csv", *twice, "--out", "z.csv", status=2)
        assert "--dataset is given more than once" in refused.stderr
