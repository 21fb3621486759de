import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import latentmap as lm
from latentmap.evaluation.checks import precision
from latentmap.evaluation.evaluating import rows_for
from latentmap.evaluation.evidence import gather
from latentmap.evaluation.refitting import Refitter

pytestmark = [pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning"), pytest.mark.usefixtures("one_start")]

DATASETS = {"plain": {}} | {f"{latent}{n}": {"hard": [latent]} for latent in "ABC" for n in (1, 2)}
CHAIN = {"graph": "A -> B -> C", "datasets": DATASETS}
SENSORS = {"mixing": "sensors", "effects": "mild", "sensor_noise": 0.4, "nuisance": 2, "features": 30, "seed": 100}


def judged(stated, rows, **options):
    model = lm.fit(lm.Study.from_dict(stated), rows, learner="linear", effort=0.125, progress=False, **options)
    return lm.evaluate(model, rows, baselines=False)


def simulated(true=CHAIN, rows=600, **world):
    return dict(lm.simulate(lm.Study.from_dict(true), rows, **SENSORS | world))


def kinds(evaluation):
    return {latent: found.verdict for latent, found in evaluation.verdicts.items() if latent != "Extra"}


def outcomes(evaluation, kind):
    return {check.outcome for check in evaluation.diagnostics if check.kind == kind}


def printed(evaluation):
    """Each latent's entry in the terminal, on one line."""
    entries = re.split(r"\n(?! )", str(evaluation).split("\n\n")[2])[1:]
    return dict(zip(evaluation.verdicts, (" ".join(entry.split()) for entry in entries), strict=False))


def measured(latents, random, features=20):
    mixing = random.normal(size=(next(iter(latents.values())).shape[1], features))
    return {name: z @ mixing + random.normal(0, 0.3, (len(z), features)) for name, z in latents.items()}


@cache
def sound():
    study = lm.Study.from_dict(CHAIN)
    data = lm.simulate(study, 600, **SENSORS)
    return data, lm.fit(study, data, learner="linear", progress=False)


def test_a_sound_study_is_supported_and_the_truth_has_no_say():
    data, model = sound()
    evaluation = lm.evaluate(model, data)
    assert kinds(evaluation) == dict.fromkeys("ABC", "supported")
    assert evaluation.verdicts["Extra"].verdict == "untested"
    assert evaluation.supported
    assert not evaluation.repairs
    assert lm.evaluate(model, dict(data)).verdicts == evaluation.verdicts
    assert all(printed(evaluation)[q].startswith(f"{q} supported") for q in "ABC")
    assert evaluation.baselines["supervised"].mcc > evaluation.mcc - 0.01 > evaluation.baselines["raw features"].mcc


def test_a_wrong_target_is_named_as_a_line_to_paste():
    evaluation = judged(CHAIN | {"datasets": DATASETS | {"C1": {"hard": ["A"]}}}, simulated())
    assert "contradicted" in kinds(evaluation).values()
    assert "supported" not in (kinds(evaluation)["A"], kinds(evaluation)["C"])
    assert YAML(typ="safe").load(evaluation.repairs[0].line) == {"C1": {"hard": ["C"]}}


def test_a_refit_of_some_latents_leaves_them_alone_though_they_act_through_another():
    data, model = sound()
    evidence = gather(model, rows_for(model, data, drop_missing=False))
    unmixing = Refitter(evidence, ["A", "C"], (), ()).fit(evidence.study, 150).unmixing
    assert np.abs(unmixing / unmixing.diagonal()[:, None] - np.eye(2)).max() < 0.02


@pytest.mark.parametrize(("true", "line"), [("A -> B -> C; A <-> C", "A <-> C"), ("A -> B -> C; A -> C", "A -> C")])
def test_a_missing_confounder_or_edge_is_named(true, line):
    evaluation = judged(CHAIN, simulated(CHAIN | {"graph": true}, 1000))
    assert evaluation.repairs[0].line == line
    assert kinds(evaluation)["C"] != "supported"


def test_a_shift_between_domains_is_named():
    datasets = DATASETS | {"abroad": {"domain": "paris"}}
    true, stated = ({"boston": {}, "paris": {"shifts": shifts}} for shifts in (["B"], []))
    datasets = {name: {"domain": "boston"} | entry for name, entry in datasets.items()}
    rows = simulated(CHAIN | {"domains": true, "datasets": datasets})
    assert judged(CHAIN | {"domains": stated, "datasets": datasets}, rows).repairs[0].latents == ("B",)


def test_heavy_noise_is_weak():
    evaluation = judged(CHAIN, simulated(sensor_noise=4.0))
    assert set(kinds(evaluation).values()) == {"weak"}
    assert "ne row recovers" in evaluation.verdicts["A"].reasons[0]
    assert "`effects`" in evaluation.verdicts["A"].advice


def test_noise_that_cannot_be_measured_does_not_pass():
    data, model = sound()
    evidence = replace(gather(model, data), reliability=dict.fromkeys(model.reliability, np.nan))
    assert {check.outcome for check in precision.noise(evidence)} == {"not run"}


def test_a_check_without_power_does_not_pass():
    evaluation = judged(CHAIN, simulated(rows=45))
    assert "inconclusive" in outcomes(evaluation, "mechanism")
    assert outcomes(evaluation, "continuity") == {"not run"}
    assert any("continuous" in reason for reason in evaluation.verdicts["A"].reasons)
    assert "supported" not in kinds(evaluation).values()


def test_curved_sensors_are_held_against_the_learner():
    rows = simulated(mixing="network", sensor_noise=0.4)
    model = lm.fit(lm.Study.from_dict(CHAIN), rows, learner="linear", effort=0.1, progress=False)
    evaluation = lm.evaluate(model, rows)
    assert "failed" in outcomes(evaluation, "curvature")
    assert "supported" not in kinds(evaluation).values()
    assert any("--learner neural" in found.advice for found in evaluation.verdicts.values())


@pytest.mark.parametrize("rows", [10, 35])
def test_a_small_study_gets_verdicts_and_a_report(rows, tmp_path):
    study = lm.Study.from_dict(pair("A -> B", "hard"))
    data = lm.simulate(study, rows, **SENSORS)
    model = lm.fit(study, data, learner="linear", progress=False)
    evaluation = lm.evaluate(model, data)
    assert "supported" not in kinds(evaluation).values()
    assert (outcomes(evaluation, "noise") == {"not run"}) == (rows == 10)
    assert "Did the fit hold?" in lm.report(study, tmp_path / "r.html", model=model, data=data).read_text("utf-8")


def test_a_discrete_latent_is_named():
    random = np.random.default_rng(0)
    shifts = {"plain": (0, 0), "a": (2, 0), "b": (0, 2)}
    levels = {name: np.column_stack([random.integers(0, 2, 600) * 2, random.normal(size=600)]) for name in shifts}
    study = {"graph": "A; B", "datasets": {"plain": {}, "a": {"soft": ["A"]}, "b": {"soft": ["B"]}}}
    evaluation = judged(study, measured({name: levels[name] + shift for name, shift in shifts.items()}, random))
    assert kinds(evaluation)["A"] == "contradicted"
    assert "look discrete" in evaluation.verdicts["A"].reasons[0]


def test_an_intervention_that_does_nothing_supports_nothing():
    random = np.random.default_rng(0)
    laws = {"plain": (0, 1), "a": ((2, 0, 0), (0.5, 1, 1)), "b": (0, 1)}
    study = {"graph": "A; B; C", "datasets": {"plain": {}, "a": {"soft": ["A"]}, "b": {"soft": ["B"]}}}
    rows = measured({name: random.normal(*law, size=(800, 3)) for name, law in laws.items()}, random)
    found = kinds(judged(study, rows))
    assert found["A"] == "supported"
    assert found["B"] != "supported"


@pytest.mark.parametrize(("spread", "verdict"), [(0, "not supported"), (0.7, "supported")])
def test_a_fragile_proof_is_said_beside_the_verdict_and_supported_only_where_it_applies(spread, verdict):
    """The proof fails if only means change. The nuisance makes the model's own study too large for that search."""
    random = np.random.default_rng(0)
    study = {"graph": "A; B", "datasets": {"plain": {}} | {f"both{n}": {"soft": ["A", "B"]} for n in range(4)}}
    latents = {name: random.normal(size=(1500, 14)) for name in study["datasets"]}
    for z, scales in zip(latents.values(), [(0, 0), (1, 0), (0, 1), (-1, 1), (1, -1)], strict=True):
        z[:, :2] = z[:, :2] * np.exp(spread * np.array(scales)) + random.normal(0, 2, 2)
    evaluation = judged(study, measured(latents, random, features=60))
    assert sum(evaluation.map.study.dims.values()) > 12
    assert all("is fragile" in printed(evaluation)[latent] for latent in "AB")
    assert ("supported" if evaluation.verdicts["A"].verdict == "supported" else "not supported") == verdict


def of_a_cause_and_its_effect(spread=1.0, is_cut=False, shift=2):
    """The latents and the features of A -> B. Each intervention shifts its target's noise, and scales it."""
    random, latents = np.random.default_rng(0), {}
    for name, targets in {"plain": (0, 0), "a": (1, 0), "b": (0, 1)}.items():
        cause, own = random.normal(shift * np.array(targets), np.where(targets, spread, 1), (1000, 2)).T
        latents[name] = np.column_stack([cause, own if is_cut and name == "b" else own + 0.9 * cause])
    return latents, measured(latents, random)


def pair(graph, kind):
    return {"graph": graph, "datasets": {"plain": {}, "a": {kind: ["A"]}, "b": {kind: ["B"]}}}


@pytest.mark.parametrize(
    ("graph", "kind", "spread"),
    [("A; B", "hard", 1), ("A; B", "soft", 1), ("A -> B", "hard", 1), ("A -> B", "hard", 0.5)],
)
def test_interventions_that_cut_nothing_support_no_latent_that_may_lack_a_cause(graph, kind, spread):
    assert kinds(judged(pair(graph, kind), of_a_cause_and_its_effect(spread)[1]))["B"] == "untested"


def test_a_cut_that_is_seen_supports_the_effect_and_its_cause():
    evaluation = judged(pair("A -> B", "hard"), of_a_cause_and_its_effect(is_cut=True)[1])
    assert [evaluation.verdicts[latent].advice for latent in "AB"] == ["Use it."] * 2


def test_what_no_data_can_show_is_a_condition_and_a_true_leak_stands_beside_it(tmp_path):
    latents, rows = of_a_cause_and_its_effect(spread=0.5)
    tables = {
        n: pd.DataFrame(x).add_prefix("x").assign(a=latents[n][:, 0], b=latents[n][:, 1]) for n, x in rows.items()
    }
    study = lm.Study.from_dict(pair("A; B", "hard") | {"truth": {"A": "a", "B": "b"}})
    model = lm.fit(study, tables, learner="linear", progress=False)
    evaluation = lm.evaluate(model, tables, baselines=False)
    assert "if they really are hard" in evaluation.verdicts["B"].advice
    assert "true latents show a leak" in printed(evaluation)["B"]
    assert "Use it" not in printed(evaluation)["B"]
    assert "leak" not in printed(evaluation)["A"]
    page = lm.report(study, tmp_path / "report.html", model=model, data=tables)
    assert page.read_text("utf-8").count("true latents show a leak") == 1


@pytest.mark.parametrize(("shift", "sign"), [(4, "rows of b escape"), (1, "still varies with its causes")])
def test_a_hard_intervention_that_rows_escape_is_not_supported_as_hard(shift, sign):
    random, latents = np.random.default_rng(0), of_a_cause_and_its_effect(0.5, is_cut=True, shift=shift)[0]
    latents["b"][:400] = random.normal(size=(400, 2)) @ [[1, 0.9], [0, 1]]
    evaluation = judged(pair("A -> B", "hard"), measured(latents, random))
    assert [sign in check.message for check in evaluation.diagnostics if check.kind == "hardness"] == [False, True]
    assert kinds(evaluation)["B"] != "supported"


def test_a_cut_that_widens_a_latent_is_no_sign_of_escape():
    random, latents = np.random.default_rng(0), of_a_cause_and_its_effect(0.5, is_cut=True)[0]
    latents["b"][:, 1] = random.normal(1.8, 1.2, 1000)
    assert outcomes(judged(pair("A -> B", "hard"), measured(latents, random)), "hardness") == {"passed"}


def in_wells(wells, offset):
    """A sound study, each of whose wells moves both latents by chance."""
    random, tables = np.random.default_rng(1), {}
    latents, well = of_a_cause_and_its_effect(0.5, is_cut=True)[0], np.arange(1000) % wells
    latents = {name: z + random.normal(0, offset, (wells, 2))[well] for name, z in latents.items()}
    for name, x in measured(latents, random).items():
        tables[name] = pd.DataFrame(x).add_prefix("x").assign(well=[f"{name}{n}" for n in well])
    return tables


def test_wells_that_differ_by_chance_contradict_nothing_once_they_are_the_unit():
    study, tables = pair("A -> B", "hard"), in_wells(4, offset=0.7)
    assert not judged(study, {name: table.drop(columns="well") for name, table in tables.items()}).passed
    evaluation = judged(study | {"unit": "well"}, tables)
    assert outcomes(evaluation, "mechanism") == {"inconclusive"}
    assert not {"supported", "contradicted"} & set(kinds(evaluation).values())


@pytest.mark.parametrize(("wells", "verdict"), [(1, "untested"), (2, "untested"), (10, "supported")])
def test_support_needs_units_that_the_fit_has_not_seen(wells, verdict):
    evaluation = judged(pair("A -> B", "hard") | {"unit": "well"}, in_wells(wells, offset=0.03))
    assert kinds(evaluation) == dict.fromkeys("AB", verdict)


def test_datasets_that_hardly_overlap_are_said_beside_the_verdict():
    evaluation = judged(pair("A -> B", "hard"), of_a_cause_and_its_effect(is_cut=True, shift=8)[1])
    assert outcomes(evaluation, "overlap") == {"inconclusive"}
    assert "hardly overlap" in printed(evaluation)["B"]


def test_no_repair_is_offered_that_leaves_checks_failing():
    evaluation = judged(CHAIN | {"graph": "A; B; C"}, simulated())
    assert not evaluation.passed
    assert not evaluation.repairs


def test_rows_that_the_fit_dropped_are_dropped_again(tmp_path):
    rows = simulated()
    rows["plain"][3, 0] = np.nan
    lm.fit(lm.Study.from_dict(CHAIN), rows, out=tmp_path / "m", learner="linear", drop_missing=True, progress=False)
    assert lm.evaluate(tmp_path / "m", rows).supported


def test_an_unfinished_fit_is_weak_and_warns():
    rows = simulated()
    model = lm.fit(lm.Study.from_dict(CHAIN), rows, learner="linear", time_limit=1e-6, progress=False)
    with pytest.warns(lm.LatentmapWarning, match="unfinished"):
        evaluation = lm.evaluate(model, rows)
    assert "supported" not in kinds(evaluation).values()
    assert any("time limit" in reason for reason in evaluation.verdicts["A"].reasons)


def test_an_untrained_flow_is_not_supported(short_flows):
    rows = dict(lm.simulate(study := lm.Study.from_dict(CHAIN), 1000, seed=101))
    evaluation = lm.evaluate(lm.fit(study, rows, learner="flow", prior="linear", effort=0.01, progress=False), rows)
    assert "failed" in outcomes(evaluation, "convergence")
    assert "supported" not in kinds(evaluation).values()


def test_noise_that_a_flow_takes_for_signal_makes_it_weak():
    study = lm.Study.from_dict({"graph": "A -> B", "datasets": {n: DATASETS[n] for n in list(DATASETS)[:5]}})
    data = lm.simulate(study, 1000, **SENSORS | {"sensor_noise": 2.0, "features": 12, "nuisance": 0})
    model = lm.fit(study, data, learner="flow", prior="linear", effort=0.1, progress=False)
    evaluation = lm.evaluate(model, data, baselines=False)
    assert evaluation.scores.unexplained["B"] > 0.3
    assert evaluation.verdicts["B"].verdict == "weak"
    assert evaluation.verdicts["B"].reliability < 0.7


def test_strict_exits_with_1_on_rows_that_contradict_the_model(run, tmp_path):
    data, model = sound()
    model.save("model")
    data.save("data")
    found = json.loads(run("evaluate", "model", "data/study.yaml", "--strict", "--json").stdout)["verdicts"]["A"]
    assert found["verdict"] == "supported"
    assert found["reliability"] > 0.9
    (tmp_path / "data" / "A1.csv").write_bytes((tmp_path / "data" / "C1.csv").read_bytes())
    run("evaluate", "model", "data/study.yaml", "--strict", status=1)
    assert not lm.evaluate("model", tmp_path / "data" / "study.yaml", baselines=False).supported
