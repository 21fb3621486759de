import json
import time

import numpy as np
import pytest

import latentmap as lm
from benchmarks import soundness
from latentmap import progress
from latentmap.identification.fragility import proof_through_cases
from latentmap.identification.proof import Proof
from latentmap.identification.special_cases import ONE_NOISE, ONLY_MEANS, SAME_WEIGHTS
from latentmap.reporting.canvas import inline_svg


def study_of(graph, changes, **keys):
    datasets = {f"d{number}": entry for number, entry in enumerate([{}, *changes], 1)}
    return lm.Study.from_dict({"graph": graph, "datasets": datasets, **keys})


def shift_only(**keys):
    return study_of("V1 -> V2; V3", [{"soft": ["V2"]}] * 2, **keys)


def test_proofs_that_need_the_parents_action_to_change_are_fragile_until_that_is_stated():
    result = lm.identify(shift_only())
    assert result.fragile == {"V1": ("V3",), "V2": ("V3",), "V3": ("V1", "V2")}
    assert set(result.caveats.values()) == {SAME_WEIGHTS}
    assert result.status("V1", "V3") == "disentangled"
    assert not lm.identify(shift_only(assume={"changes": "general"})).caveats


def test_those_proofs_do_fail_when_only_the_noise_of_the_child_changes():
    """Turning V1 and V3 by an angle that depends on V2's noise keeps every density, and mixes all three."""

    def turned(v):
        noise = v[1] - 0.8 * v[0]
        first, third = np.array([[np.cos(noise), -np.sin(noise)], [np.sin(noise), np.cos(noise)]]) @ v[[0, 2]]
        return np.array([first, noise + 0.8 * first, third])

    point = np.array([0.3, -0.7, 1.1])
    slopes = np.stack([(turned(point + h) - turned(point - h)) / 2e-6 for h in 1e-6 * np.eye(3)], axis=1)
    assert np.linalg.det(slopes) == pytest.approx(1)
    assert np.abs(slopes).min() > 0.05
    for mean, spread in ((0, 1), (1, 0.5), (-2, 3)):
        energies = [v[0] ** 2 + v[2] ** 2 + ((v[1] - 0.8 * v[0] - mean) / spread) ** 2 for v in (point, turned(point))]
        assert energies[0] == pytest.approx(energies[1])


def test_second_order_needs_more_than_moving_means():
    result = lm.identify(study_of("V1; V2", [{"soft": ["V1", "V2"]}] * 4))
    assert result.caveats == {("V1", "V2"): ONLY_MEANS, ("V2", "V1"): ONLY_MEANS}


def test_an_additive_confounder_lets_a_swirl_through():
    study = study_of("V1 <-> V2 <-> V3; V4", [{"soft": ["V1"]}] * 3, assume={"changes": "general"})
    result = lm.identify(study)
    assert result.fragile == {"V1": ("V4",), "V2": ("V4",), "V3": ("V4",), "V4": ("V1", "V2", "V3")}
    assert set(result.caveats.values()) == {ONE_NOISE}


@pytest.mark.parametrize("name", ["hard-per-node", "soft-per-node"])
def test_one_intervention_a_latent_gives_sturdy_proofs(name):
    assert not lm.identify(lm.example(name)).caveats


def mended_by_a_hard_one():
    return study_of("V1 -> V2; V3", [{"soft": ["V2"]}, {"soft": ["V2"]}, {"hard": ["V2"]}])


def score_on_a_confounded_piece():
    return study_of("V1 <-> V2 <-> V3; V4", [{"hard": ["V1"]}], assume={"mixing": "linear", "mechanisms": "nonlinear"})


def shifts_and_a_loop(others=""):
    return study_of("V1 -> V2; V3" + others, [{"soft": ["V2"]}, {"soft": ["V2"]}, {"hard": ["V1", "V3"]}])


@pytest.mark.parametrize(
    ("study", "pairs", "caveat"),
    [
        (score_on_a_confounded_piece(), {("V3", "V4")}, ONE_NOISE),
        (shifts_and_a_loop(), {("V1", "V3"), ("V3", "V1")}, SAME_WEIGHTS),
    ],
)
def test_proofs_that_the_attack_refutes_are_fragile(study, pairs, caveat):
    result = lm.identify(study)
    assert pairs <= set().union(*(soundness.refuted(result, seed) for seed in range(6)))
    assert {result.caveats[pair] for pair in pairs} == {caveat}


def test_the_attack_refutes_only_fragile_proofs_of_random_studies():
    totals = [soundness.counts(stated, 0, 40 if stated == "nothing" else 8) for stated in soundness.STATED]
    assert [total["missed"] for total in totals] == [[]] * len(totals)
    assert 0 < totals[0]["false"] <= totals[0]["fragile"] < totals[0]["proved"] / 2


def test_going_through_the_special_cases_changes_no_map():
    for seed in range(120):
        study = soundness.attacked_study(seed, list(soundness.STATED)[max(0, seed % 9 - 4)])
        direct, through = Proof(study), proof_through_cases(study)
        assert (direct.may_depend_on, direct.may_swap) == (through.may_depend_on, through.may_swap), seed


def test_a_large_study_has_its_fragile_proofs_marked_too():
    result = lm.identify(shifts_and_a_loop("".join(f"; W{n}" for n in range(40))))
    assert {"V3", "W0"} <= set(result.fragile["V1"])


def test_sensitivity_marks_proofs_that_are_fragile_or_would_become_so(run):
    shifts_and_a_loop().save("study.yaml")
    command = ("identify", "study.yaml", "--sensitivity", "--goal", "V1=V3")
    assert "The fragile proof of V1 from V3 is lost" in run(*command).stdout
    assert json.loads(run(*command, "--json").stdout)["sensitivity"]["goals"][0]["fragile"]
    mended = lm.sensitivity(mended_by_a_hard_one(), goals={"V1": ["V3"]})
    assert (mended.fragile, mended.threats["V1", "V3"].fragile_without) == ({}, ("d4",))
    assert "It becomes fragile without any one of: d4." in str(mended)


def test_a_sensitivity_that_would_take_hours_is_refused():
    with pytest.raises(lm.LatentmapError, match="the limit is 100,000"):
        lm.sensitivity(study_of("; ".join(f"V{n}" for n in range(300)), []))


def test_the_doses_of_a_dataset_are_one_mechanism():
    """Two mechanisms of V2 would free it of V3."""
    keys = {"data": {"file": "cells.csv", "by": "drug"}, "dose": "amount", "control": "d1"}
    assert not lm.identify(study_of("V1 -> V2; V3", [{"soft": ["V2"]}], **keys)).is_disentangled("V2", "V3")
    one_label = study_of("V1 -> V2; V3", [{"soft": {"V2": "drug"}}] * 2)
    assert not lm.identify(one_label).is_disentangled("V2", "V3")
    assert lm.identify(shift_only()).is_disentangled("V2", "V3")


def views(study, run, tmp_path):
    study.save("study.yaml")
    result, pair = lm.identify("study.yaml"), ("V1", "V3")
    commands = [["identify"], ["explain", "V1", "--from", "V3"], ["plan", "--goal", "V1=V3"]]
    for command, *options in commands:
        yield run(command, "study.yaml", *options).stdout
        content = json.loads(run(command, "study.yaml", *options, "--json").stdout)
        yield " ".join(content.get("warnings", content.get("remarks")))
    yield from (result.explain(*pair).to_latex(), str(result.explain(*pair, brief=True)), result._repr_html_())
    yield from (inline_svg(draw(result)) for draw in (lm.pictures.map_matrix, lm.pictures.map_graph))
    yield lm.report(study, tmp_path / "report.html").read_text().split("<body>")[1]


def test_every_view_says_that_a_proof_is_fragile_and_a_study_a_draft(run, tmp_path):
    for text in views(shift_only(drafted=True), run, tmp_path):
        assert "draft" in text.lower()
        assert "fragile" in text.lower() or "Warning: this proof needs" in text
    assert "draft" in str(lm.sensitivity("study.yaml"))
    assert run("identify", "study.yaml", "--sensitivity").output.count("is a draft") == 1
    assert lm.plan("study.yaml", {"V1": ["V3"]}).to_json()["fragile"] == [["V1", "V3"]]
    assert "draft" not in str(lm.identify(shift_only()))


def test_the_assumptions_speak_of_angles_doses_and_noise():
    text = " ".join(lm.identify(shift_only()).assumptions)
    assert "an angle" in text
    assert "Doses of one treatment" in text
    assert "latents that generated a row" in text


def test_progress_appears_only_when_the_work_is_slow(capsys, monkeypatch):
    with progress.late_progress(shown=True) as advance:
        advance("quick work", 0)
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "_PATIENCE", 0.01)
    shown = ""
    with progress.late_progress(shown=True) as advance:
        advance("slow work", 0)
        for _ in range(1000):
            if "slow work" in (shown := shown + capsys.readouterr().err):
                break
            time.sleep(0.01)
    assert "slow work" in shown


def test_a_proof_that_is_fragile_by_itself_names_what_mends_it():
    explanation = lm.identify(mended_by_a_hard_one()).explain("V1", "V3")
    assert (explanation.fragile, "d4" in explanation.datasets) == (False, False)
    assert "mended by keeping d4 too" in explanation.remarks[-1]
    assert "under `assume`" in lm.identify(shift_only(assume={"changes": "general"})).explain("V1", "V3").remarks[-1]
