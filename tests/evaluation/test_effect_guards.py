"""The verdict for effects: each guard on a case made by hand, and then on whole screens."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import latentmap as lm
from latentmap.evaluation import effect_guards
from latentmap.evaluation.verdicts import judge
from latentmap.simulation.screens import simulate_screen
from tests.evaluation.test_guards import check, evidence

pytestmark = [pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning"), pytest.mark.usefixtures("one_start")]


def fitted(table, **keys):
    """The conditions drug1 and drug2 hit A and B."""
    datasets = {"control": {}, "drug1": {"soft": ["A"]}, "drug2": {"soft": ["B"]}}
    study = {"graph": "A; B", "datasets": datasets, "unit": "unit", "drafted": True}
    study["data"] = {"file": "screen.csv", "by": "condition"}
    return lm.fit(lm.Study.from_dict(study | keys), table, learner="linear", effort=0.1, progress=False)


def screen(**options):
    return simulate_screen(2, 2, 12, **{"idle": 0, "rows": 10} | options).table


@cache
def sound():
    return fitted(screen()).summary


def altered(part, **values):
    """The sound summary, with each of these fields filled with one value."""
    old = getattr(sound(), part)
    new = {key: x if isinstance(x, str) else np.full_like(getattr(old, key), x) for key, x in values.items()}
    return replace(sound(), **{part: replace(old, **new)})


CASES = {
    "a contradicted study": ("contradicted", "arms", {}, {}, check("mechanism", "B")),
    "no target": ("untested", "factors", {"targeted": False}, {}),
    "no replicate": ("untested", "arms", {"units": 1}, {}),
    "a batch": ("untested", "arms", {"is_hidden": True}, {}),
    "an own transcript": ("weak", "factors", {"own_shares": 0.9, "units": 1}, {}),
    "no effect": ("untested", "arms", {"p_values": 0.2}, {}),
    "one replicate": ("weak", "replicates", {"is_discordant": True}, {}),
    "a direction that does not return": ("weak", "factors", {"agreement": 0.3}, {}),
    "a twin": ("weak", "factors", {"overlaps": 0.99}, {}),
    "an unsettled model": ("weak", "factors", {"units": 1}, {}, check("convergence", "B")),
    "no proof": ("untested", "factors", {"units": 1}, {"datasets": {"plain": {}, "a": {"hard": ["A"]}}}),
    "no unit": ("untested", "replicates", {"kind": "blocks"}, {}),
}


def verdict_of(summary, *checks, **study):
    return judge(replace(evidence(**study), summary=summary), checks, [])["B"]


def test_every_guard_has_a_case():
    assert [guard.name for guard in effect_guards.GUARDS] == list(CASES)


@pytest.mark.parametrize("name", CASES)
def test_a_verdict_for_effects_rests_on_the_guard(name, monkeypatch):
    verdict, part, values, study, *checks = CASES[name]
    found = verdict_of(altered(part, **values), *checks, **study)
    assert (found.effects, found.effects_advice[-1]) == (verdict, ".")
    monkeypatch.setattr(effect_guards, "GUARDS", [guard for guard in effect_guards.GUARDS if guard.name != name])
    assert verdict_of(altered(part, **values), *checks, **study).effects == "supported"


def test_an_effect_must_be_significant_and_must_hold_without_its_best_replicate():
    assert verdict_of(altered("effects", standard_errors=100)).effects == "untested"
    replicates = sound().replicates
    is_first = np.diff(replicates.arms, prepend=-1)[:, None] > 0
    lopsided = replace(replicates, effects=replicates.effects * np.where(is_first, 2.6, 0.2))
    assert "rests on one replicate" in verdict_of(replace(sound(), replicates=lopsided)).effects_reasons[0]


def test_faults_of_the_model_do_not_touch_a_direction_that_a_draft_takes_from_the_replicates():
    found = verdict_of(sound(), check("mechanism", "B"), check("agreement", "B"), drafted=True)
    assert (found.verdict, found.effects) == ("contradicted", "supported")
    assert verdict_of(altered("factors", units=1), check("mechanism", "B"), drafted=True).effects == "contradicted"


def test_a_model_that_keeps_no_effects_is_untested():
    assert (verdict_of(None).verdict, verdict_of(None).effects) == ("supported", "untested")


def test_a_thin_screen_is_supported_for_effects_and_not_for_rows():
    table = screen(rows=1, units=4, control_units=24, doses=(1, 10))
    evaluation = lm.evaluate(fitted(table, dose="dose"), table)
    found = evaluation.to_json()["verdicts"]["A"]
    assert found["effects"] == "supported"
    assert found["verdict"] != "supported"
    assert "Only a hard intervention" in found["guarantee"]
    assert "A supported It is moved significantly by drug1" in " ".join(str(evaluation).split())


@pytest.mark.parametrize("fault", ["plate", "well"])
def test_an_idle_condition_gets_no_support_from_its_plate_or_from_one_well(fault):
    table = screen(effect=0, plates=2).astype({"plate": str})
    is_own = table["condition"] == "drug2"
    if fault == "plate":
        table.loc[is_own, "plate"] = "its own"
    else:
        is_own &= table["unit"] == table.loc[is_own, "unit"].iloc[0]
    table.loc[is_own, ["x1", "x2", "x3"]] += 20
    assert lm.evaluate(fitted(table, covariates=["plate"]), table).verdicts["B"].effects != "supported"
