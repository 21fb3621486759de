import random
from itertools import product

import pytest

import latentmap as lm
from benchmarks.random_studies import random_graph, sparse_graph
from latentmap.identification.proof import Proof
from latentmap.planning import exact
from latentmap.simulation.screens import simulate_screen


def problem(seed):
    rng = random.Random(seed)
    graph = random_graph(rng, rng.randint(3, 4), confounders=0.2)
    candidates = [
        {
            rng.choice(["soft", "hard"]): rng.sample(graph.nodes, rng.choice([1, 1, 2])),
            "cost": rng.choice([1, 1, 2, 3.5]),
            "at_most": rng.randint(1, 2),
        }
        for _ in range(5)
    ]
    goals = dict.fromkeys(rng.sample(graph.nodes, 2), "all")
    return {"graph": graph, "datasets": {"plain": {}} if seed % 4 else {}, "candidates": candidates, "goals": goals}


def brute_force(content):
    """(goals proved, cost) of every choice."""
    for runs in product(*(range(c["at_most"] + 1) for c in content["candidates"])):
        chosen = [c for c, times in zip(content["candidates"], runs, strict=True) for _ in range(times)]
        added = {f"new{n}": {k: c[k] for k in ("soft", "hard") if k in c} for n, c in enumerate(chosen)}
        study = lm.Study.from_dict(content | {"datasets": content["datasets"] | added})
        yield len(Proof(study).proved(study.goal_pairs())), sum(c["cost"] for c in chosen)


@pytest.mark.parametrize("seed", range(10))
def test_plans_equal_brute_force_with_and_without_a_budget(seed):
    content = problem(seed)
    outcomes = list(brute_force(content))
    for budget in (None, 2, 4):
        goals, saving = max((goals, -cost) for goals, cost in outcomes if budget is None or cost <= budget)
        plan = lm.plan(lm.Study.from_dict(content), budget=budget)
        assert (len(plan.reached), plan.cost, plan.optimal) == (goals, -saving, True)
        assert len(plan.reached) + len(plan.unreachable) + len(plan.over_budget) == len(plan.study.goal_pairs())


def test_without_time_for_the_optimum_nothing_can_be_dropped_and_the_bound_holds(monkeypatch):
    studies = [lm.Study.from_dict(problem(seed)) for seed in range(10)]
    optima = [lm.plan(study).cost for study in studies]
    monkeypatch.setattr(exact, "WORK", 0)
    plans = [lm.plan(study) for study in studies]
    assert not all(plan.optimal for plan in plans)
    for study, plan, optimum in zip(studies, plans, optima, strict=True):
        assert plan.lower_bound <= optimum <= plan.cost
        assert lm.plan(study, budget=2).cost <= 2
        for experiment in plan.experiments:
            fewer = plan.study.with_datasets(set(plan.study.datasets) - {experiment.dataset.name})
            assert len(Proof(fewer).proved(plan.reached)) < len(plan.reached)


def test_a_study_can_be_planned_from_nothing_for_less_than_the_textbook():
    plan = lm.plan(lm.Study.from_dict({"graph": sparse_graph(random.Random(0), 4, 1)}))
    assert plan.goals_met
    assert plan.cost < 8
    assert all(others == (q,) for q, others in lm.identify(plan.study).may_depend_on.items())


def test_latents_can_be_protected():
    study = lm.example("epilepsy")
    plan = lm.plan(study, {"Seizures": "all"}, cannot_intervene=["Seizures"])
    assert plan.unreachable == (("Seizures", "Drug"),)
    assert (plan.reached, plan.cost) == ((("Seizures", "Sleep"),), 0)


def test_new_domains_are_repeated_as_often_as_second_order_needs():
    candidates = [{"domain": "site", "shifts": ["V1", "V3"], "cost": 10}]
    content = {"graph": "V1 -> V2 <- V3", "datasets": {"a": {}}, "goals": {"V1": ["V3"]}, "candidates": candidates}
    plan = lm.plan(lm.Study.from_dict(content))
    assert (plan.cost, len(plan.study.domains)) == (40, 5)


def test_a_labelled_candidate_is_never_repeated():
    content = {"graph": "A; B", "goals": {"A": ["B"]}, "candidates": [{"hard": {"A": "protocol"}}]}
    assert lm.plan(lm.Study.from_dict(content)).unreachable == (("A", "B"),)


@pytest.mark.parametrize("exact_search_ends", [True, False])
def test_at_equal_cost_a_plan_without_fragile_proofs_wins(exact_search_ends, monkeypatch):
    if not exact_search_ends:
        monkeypatch.setattr(exact, "optimum", lambda *_: exact.Outcome(None, 0))
    datasets = {"plain": {}, "nudged": {"soft": ["B"]}}
    content = {"graph": "A -> B; C", "datasets": datasets, "goals": {"A": ["C"]}}
    soft, hard = {"soft": ["B"]}, {"hard": ["B"]}
    # The first plan takes the first domain's candidate, which is the fragile one here.
    content |= {
        "domains": {"home": {}, "away": {}},
        "datasets": {n: d | {"domain": "home"} for n, d in datasets.items()},
    }
    soft, hard = soft | {"domain": "home"}, hard | {"domain": "away"}
    for candidates in ([soft, hard], [hard, soft]):
        plan = lm.plan(lm.Study.from_dict(content | {"candidates": candidates}))
        assert (plan.cost, plan.goals_met, plan.fragile) == (1, True, {})
    cheaper = lm.plan(lm.Study.from_dict(content | {"candidates": [soft, hard | {"cost": 2}]}))
    assert (cheaper.cost, list(cheaper.fragile)) == (1, [("A", "C")])
    assert "Fragile" in str(cheaper)


def test_a_plan_is_never_written_over_its_study(run):
    lm.example("epilepsy").save("study.yaml")
    assert run("plan", "study.yaml", "--out", "study.yaml", "--force", status=2)
    assert lm.Study.load("study.yaml").datasets.keys() == lm.example("epilepsy").datasets.keys()


def test_an_example_can_be_written_into_the_current_folder_but_not_over_a_study(run):
    run("example", "epilepsy", "--out", ".")
    run("example", "chain", "--out", ".", status=2)
    assert lm.Study.load("study.yaml").latents == lm.example("epilepsy").latents


def test_the_plan_of_a_draft_names_the_experiments_that_would_test_its_graph():
    targets = [{}, {"soft": ["A"]}, {"soft": ["B"]}, {"soft": ["B"]}, {"hard": ["C"]}, {"soft": ["D"]}]
    content = {"graph": "A; B; C; D", "datasets": {f"d{n}": entry for n, entry in enumerate(targets)}}
    draft = lm.Study.from_dict(content | {"drafted": True})
    found = lm.plan(draft, cannot_intervene=["D"])
    assert "If the draft is right, it proves the goals.\n\nSoft changes cannot show" in str(found)
    assert "hard intervention on B," in found.advice
    assert found.to_json()["advice"].endswith("The same goes for A.")
    assert "Only new datasets" in lm.plan(draft, cannot_intervene=["A", "B", "D"]).advice
    assert lm.plan(lm.Study.from_dict(content)).advice is None


@pytest.mark.parametrize("domains", [1, 2])
def test_a_draft_with_its_planned_experiments_passes_the_check(run, tmp_path, domains):
    simulate_screen(conditions=3, idle=0, domains=domains).save(tmp_path)
    draft = lm.Study.load("study.yaml").to_dict() | {"graph": "F1 -> F2 -> F3"}
    lm.Study.from_dict(draft).save("study.yaml", force=True)
    run("plan", "study.yaml", "--out", "planned.yaml")
    added = set(lm.Study.load("planned.yaml").datasets) - set(draft["datasets"])
    assert [set(found.datasets) for found in lm.check("planned.yaml").findings if found.kind == "no rows"] == [added]
