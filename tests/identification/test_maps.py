import random
import subprocess
import sys
from itertools import combinations

import pytest
from known_maps import KNOWN
from plain_search import PlainSearch

import latentmap as lm
from benchmarks.random_studies import random_graph, small_study, with_interventions
from latentmap.identification import first_order, second_order, swaps
from latentmap.identification.linear_gaussian import entangled_pairs
from latentmap.identification.proof import Proof


def dep(study, rules="all"):
    return {latent: set(others) for latent, others in Proof(study, rules).may_depend_on.items()}


def shifting_everything(graph, count, dims=None):
    datasets = {f"d{n}": {"soft": list(graph.nodes)} for n in range(count)}
    return lm.Study.from_dict({"graph": graph, "dims": dims, "datasets": datasets})


@pytest.mark.parametrize("name", lm.examples())
def test_built_in_studies_give_their_known_maps(name):
    study = lm.example(name)
    latents, result = sorted(study.latents) if name != "epilepsy" else study.latents, lm.identify(study)
    allowed, entangled = (
        {(q, latents[int(z) - 1]) for q, word in zip(latents, words.split(), strict=True) for z in word.strip("-")}
        for words in KNOWN[name]
    )
    assert {(q, z) for q, others in result.may_depend_on.items() for z in others} == allowed
    assert entangled_pairs(study) == entangled
    assert all(z in result.entangled_with[q] for q, z in entangled)


def test_swaps_are_reported():
    assert lm.identify(lm.example("collider")).may_swap == (("V1", "V3"),)
    assert lm.identify(lm.example("hard-per-node")).may_swap == ()


def test_the_papers_rules_prove_less():
    assert dep(lm.example("example-22"), "paper")["V2"] == {"V1", "V2"}
    assert "V2" in dep(lm.example("colormnistbar-graph"), "paper")["V1"]
    assert dep(lm.example("epilepsy"), "paper") == dep(lm.example("epilepsy"))


@pytest.mark.parametrize("rules", ["all", "paper"])
def test_all_shortcuts_agree_with_the_plain_search(rules):
    by_second_order = 0
    for seed in range(250):
        study = small_study(seed, sizes=(2, 3) if seed % 5 == 0 else (2, 4 + (seed % 25 == 1)), vectors=seed % 5 == 0)
        proof = Proof(study, rules)
        found = dep(study, rules), set(map(frozenset, proof.may_swap))
        assert found == PlainSearch(study, rules == "paper").run(), seed
        by_second_order += any(step.rule.startswith("second") for step in proof.outcome.steps)
    assert by_second_order > 15


def test_the_shortcuts_for_large_studies_change_no_map(monkeypatch):
    studies = [small_study(seed, sizes=(4, 6), vectors=seed % 3 == 0) for seed in range(120)]
    plain = [dep(study) for study in studies]
    monkeypatch.setattr(first_order, "_LARGE_STUDY", 0)
    monkeypatch.setattr(second_order, "_WIDE", 2)
    assert [dep(study) for study in studies] == plain
    monkeypatch.setattr(first_order, "_SMALL_BLOCK", 4)
    monkeypatch.setattr(first_order, "_COMMON_FACTOR", 3)
    assert [dep(study) for study in studies] == plain


def test_order_and_names_do_not_matter():
    for seed in range(100):
        study, rng = small_study(seed, sizes=(3, 6)), random.Random(seed)
        content = study.to_dict()
        content["graph"] = "\n".join([*rng.sample(study.latents, len(study.latents)), content["graph"]])
        entries = rng.sample(list(content["datasets"].values()), len(study.datasets))
        content["datasets"] = {f"other{n}": entry for n, entry in enumerate(entries)}
        renamed = lm.Study.from_dict(_renamed(content))
        assert _renamed(dep(study)) == dep(renamed), seed


def _renamed(value):
    if isinstance(value, dict):
        return {_renamed(key): _renamed(item) for key, item in value.items()}
    if isinstance(value, list | set):
        return type(value)(map(_renamed, value))
    return value.translate(str.maketrans("V123456", "Wzyxwvu")) if isinstance(value, str) else value


def test_a_replicate_changes_nothing():
    for seed in range(100):
        content = small_study(seed).to_dict()
        entry = {
            key: dict.fromkeys(value, "same") if key != "domain" else value
            for key, value in content["datasets"]["d1"].items()
        }
        content["datasets"]["d1"] = entry
        before = dep(lm.Study.from_dict(content))
        content["datasets"]["again"] = entry
        assert dep(lm.Study.from_dict(content)) == before


def test_a_further_dataset_loses_no_proof_and_maps_are_transitive():
    for seed in range(200):
        study = small_study(seed, sizes=(3, 6), vectors=seed % 7 == 0)
        left_out = random.Random(seed).choice(list(study.datasets))
        more, fewer = dep(study), dep(study.with_datasets(set(study.datasets) - {left_out}))
        by_the_paper = dep(study, "paper")
        assert all(more[q] <= fewer[q] & by_the_paper[q] for q in more), seed
        assert all(more[z] <= more[q] for q in more for z in more[q]), seed


@pytest.mark.parametrize("size", [2, 3, 5, 12])
def test_nonlinear_ica_needs_two_domains_a_latent_and_one_more(size):
    graph = lm.Graph(tuple(f"V{n}" for n in range(size)))
    enough = lm.identify(shifting_everything(graph, 2 * size + 1), counterexamples=False)
    assert all(others == (q,) for q, others in enough.may_depend_on.items())
    assert (enough.may_swap, enough.warnings) == ((graph.nodes,), ())
    assert all(len(others) == size for others in dep(shifting_everything(graph, 2 * size)).values())


def test_the_theorems_of_wendong_et_al():
    for seed in range(60):
        graph = random_graph(rng := random.Random(seed), 6)
        assert dep(with_interventions(graph, rng, 1, ["hard"])) == {q: {q} for q in graph.nodes}
        soft = dep(with_interventions(graph, rng, 1, ["soft"]))
        assert all(soft[q] <= graph.ancestors([q]) for q in graph.nodes)


def test_the_theorem_of_zhang_et_al():
    for seed in range(40):
        graph = random_graph(random.Random(seed), 5, edges=0.35)
        network = lm.paper.markov_network(graph)
        near = {q: {q}.union(*(edge for edge in network if q in edge)) for q in graph.nodes}
        found = dep(shifting_everything(graph, 2 * 5 + len(network) + 1))
        assert all(found[q] <= {z for z in near[q] if near[q] <= near[z]} for q in graph.nodes), seed


@pytest.mark.parametrize(("size", "contrasts"), [(1, 4), (2, 10), (3, 18)])
def test_vectors_need_quadratically_more_at_second_order(size, contrasts):
    graph, dims = lm.parse_graph("A; B"), {"A": size, "B": size}
    assert dep(shifting_everything(graph, contrasts + 1, dims))["A"] == {"A"}
    assert dep(shifting_everything(graph, contrasts, dims))["A"] == {"A", "B"}


@pytest.mark.parametrize("size", [1, 3, 20])
def test_a_vector_needs_one_contrast_a_dimension_at_first_order(size):
    def is_proved(count):
        datasets = {f"d{n}": {"soft": ["A"]} for n in range(count)}
        return dep(lm.Study.from_dict({"graph": "A; B", "dims": {"A": size, "B": 40}, "datasets": datasets}))["A"] == {
            "A"
        }

    assert is_proved(size + 1)
    assert not is_proved(size)


def test_the_fallback_says_so_and_claims_no_more_than_the_search(monkeypatch):
    studies = [small_study(seed) for seed in range(150)] + [lm.example("swap-reaches-child"), lm.example("collider")]
    exact = [dep(study) for study in studies]
    monkeypatch.setattr(swaps._Search, "run", lambda self: False)
    for study, searched in zip(studies, exact, strict=True):
        assert all(searched[q] <= others for q, others in dep(study).items())
    result = lm.identify(lm.example("collider"))
    assert result.is_disentangled("V1", "V3")
    assert "too many to search" in result.warnings[0]
    assert result.explain("V1", "V3").steps


def test_no_datasets_prove_nothing():
    result = lm.identify(lm.Study.from_dict({"graph": "A -> B; C"}))
    assert not any(result.is_disentangled(*pair) for pair in combinations("ABC", 2))


def test_identify_imports_nothing_heavy(tmp_path):
    lm.example("epilepsy").save(tmp_path / "study.yaml")
    command = [sys.executable, "-X", "importtime", "-m", "latentmap", "identify", tmp_path / "study.yaml"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "latentmap.identification.proof" in imported
    assert imported.isdisjoint({"torch", "scipy", "pandas", "numpy", "matplotlib"})
