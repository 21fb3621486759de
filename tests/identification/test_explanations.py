import latentmap as lm
from benchmarks.random_studies import small_study
from latentmap.identification.proof import Proof


def test_a_proof_names_the_datasets_what_cancels_and_the_rule():
    explanation = lm.identify(lm.example("epilepsy")).explain("Drug", "Sleep")
    assert explanation.datasets == ("boston", "paris", "diet")
    text = " ".join(str(explanation).split())
    for words in ("paris − boston", "every factor with Sleep cancels", "p(Seizures | Drug)", "Prop. 3"):
        assert words in text
    assert text.endswith("Datasets needed: boston, paris, diet.")


def test_later_steps_rest_on_earlier_ones():
    steps = lm.identify(lm.example("epilepsy")).explain("Drug", "Seizures").steps
    assert [(step.rule, step.rests_on) for step in steps] == [
        ("first order", ()),
        ("independence", (1,)),
        ("first order", (2,)),
    ]


def test_every_proof_has_exactly_the_datasets_that_it_needs():
    rules = set()
    for seed in range(60):
        study = small_study(seed, vectors=seed % 6 == 0)
        result = lm.identify(study, counterexamples=False)
        pairs = study.goal_pairs("all")[:: 1 + seed % 3]
        proved = [pair for pair in pairs if result.is_disentangled(*pair)]
        unproved = [pair for pair in pairs if pair not in proved]
        for pair in proved + (unproved[:1] if seed % 3 == 0 else []):  # the search for remedies is the slow part
            explanation = result.explain(*pair)
            assert bool(explanation.steps) == result.is_disentangled(*pair)
            assert explanation.steps or explanation.remarks
            needed = set(explanation.datasets)
            assert Proof(study.with_datasets(needed)).separates(*pair) == result.is_disentangled(*pair)
            assert not any(Proof(study.with_datasets(needed - {name})).separates(*pair) for name in needed)
            for number, step in enumerate(explanation.steps, 1):
                assert step.datasets
                assert set(step.datasets) <= needed
                assert all(earlier < number for earlier in step.rests_on)
                rules.add(step.rule)
    assert len(rules) == 4


def test_an_unproved_pair_says_what_is_missing():
    explanation = lm.identify(lm.example("lemma-6")).explain("V1", "V2")
    assert explanation.status == "open"
    assert "1 further hard intervention on V1" in explanation.remarks[-1]


def test_latex_keeps_names_as_text():
    name = r"\input{x}_50%"
    graph = lm.Graph((name, "B"))
    study = lm.Study.from_dict({"graph": graph, "datasets": {"a": {}, "b": {"soft": [name]}}})
    latex = lm.identify(study).explain(name, "B").to_latex()
    assert r"\textbackslash{}input\{x\}\_50\%" in latex
    assert r"\input" not in latex


def test_sensitivity_of_the_epilepsy_goal():
    result = lm.sensitivity(lm.example("epilepsy"))
    threats = result.threats["Drug", "Sleep"]
    assert threats.datasets == ("boston", "paris", "diet")
    assert threats.edges == (("Sleep", "Seizures"),)
    assert ("Drug", "Seizures") in threats.confounders
    assert ("diet", "Sleep") in threats.off_targets
    assert result.unneeded == ("trial",)


def test_a_replicate_covers_for_a_lost_dataset():
    same = {"soft": {"A": "x"}}
    study = lm.Study.from_dict({"graph": "A; B; C", "datasets": {"a": {}, "b": same, "c": same}})
    result = lm.sensitivity(study, goals={"A": ["B"], "B": ["C"]})
    assert (result.threats["A", "B"].datasets, result.unproved) == (("a",), (("B", "C"),))
