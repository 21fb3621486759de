import json
import time

import numpy as np
import pytest

import latentmap as lm
from latentmap import progress
from latentmap.identification.objections import ONE_NOISE, ONLY_MEANS, SAME_WEIGHTS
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
    assert result.fragile == {"V1": (), "V2": ("V4",), "V3": ("V4",), "V4": ("V1", "V2", "V3")}
    assert set(result.caveats.values()) == {ONE_NOISE}


@pytest.mark.parametrize("name", ["hard-per-node", "soft-per-node"])
def test_one_intervention_a_latent_gives_sturdy_proofs(name):
    assert not lm.identify(lm.example(name)).caveats


def test_a_large_study_is_still_searched_for_swirls():
    result = lm.identify(study_of("V1 -> V2; " + "; ".join(f"W{n}" for n in range(20)), [{"soft": ["V2"]}] * 2))
    assert "W0" in result.fragile["V1"]
    assert "may still be so" in result.notes[0]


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


def test_the_assumptions_speak_of_angles_and_of_noise():
    text = " ".join(lm.identify(shift_only()).assumptions)
    assert "an angle" in text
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
    explanation = lm.identify(lm.example("epilepsy")).explain("Drug", "Sleep")
    assert (explanation.fragile, "trial" in explanation.datasets) == (False, False)
    assert "mended by keeping trial too" in explanation.remarks[-1]
    content = lm.example("epilepsy").with_datasets(explanation.datasets).to_dict() | {"assume": {"changes": "general"}}
    assert "under `assume`" in lm.identify(lm.Study.from_dict(content)).explain("Drug", "Sleep").remarks[-1]
