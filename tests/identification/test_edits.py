import pytest

import latentmap as lm

BOTH_SHIFT = [{"soft": ["V1", "V2"]}] * 4
ONE_HARD_EACH = [{"hard": ["V1"]}, {"hard": ["V2"]}]


def identified(graph, changes, counterexamples=None, **keys):
    datasets = {f"d{number}": entry for number, entry in enumerate([{}, *changes])}
    return lm.identify(
        lm.Study.from_dict({"graph": graph, "datasets": datasets, **keys}), counterexamples=counterexamples
    )


@pytest.mark.parametrize(
    ("graph", "changes", "reached", "expected"),
    [
        ("V1; V2", BOTH_SHIFT, [], ("V2",)),  # the learned V1 may be the true V2
        ("V1; V2", ONE_HARD_EACH, [], ()),
        ("V1 -> V2; V1 -> V3", [{"soft": ["V1"]}], ["V2", "V3"], ("V2", "V3")),  # their noises may turn with V1
        ("V1 -> V2", [{"soft": ["V1"]}], ["V2"], ()),  # V2 may depend on V1, but keeps its quantile
        ("V1 -> V2", [{"soft": ["V1"]}], [], ("V2",)),
        ("V1 -> V2; V1 <-> V2", ONE_HARD_EACH * 2, ["V2"], ("V2",)),
    ],
)
def test_what_an_edit_of_the_first_latent_leaves_unprotected(graph, changes, reached, expected):
    assert identified(graph, changes).unprotected("d0", ["V1"], reached) == expected


def soft(*targets):
    return [{"soft": [latent]} for latent in targets]


@pytest.mark.parametrize(
    ("graph", "changes", "reached", "at_risk"),
    [
        ("V1 -> V2; V2 -> V3; V2 -> V4", soft("V3", "V3", "V4", "V4"), ["V2", "V3", "V4"], "V2"),  # V2 may hold V3
        ("V1 -> V2 -> V3", soft("V2", "V2"), ["V2", "V3"], "V3"),  # the causes of V3 may swap
        ("V1; V2", [{"hard": ["V1", "V2"]}] * 4, [], "V2"),  # so may the edited latent
    ],
)
def test_each_condition_of_the_guarantee_is_needed_in_generic_models_too(graph, changes, reached, at_risk):
    result = identified(graph, changes, counterexamples=False)
    assert at_risk in result.unprotected("d0", ["V1"], reached)


def test_a_reached_vector_has_no_one_noise_even_when_it_is_disentangled():
    result = identified("V1 -> V2", ONE_HARD_EACH * 3, dims={"V2": 2})
    assert result.may_depend_on["V2"] == ("V2",)
    assert result.unprotected("d0", ["V1"], ["V2"]) == ("V2",)


def test_a_fragile_proof_protects_nothing_and_the_warning_says_why():
    changes = [{"soft": ["V2"]}, {"soft": ["V2"]}, {"hard": ["V1", "V3"]}]
    result = identified("V1 -> V2; V3", changes)
    assert result.unprotected("d0", ["V3"], []) == ("V1", "V2")
    [warning] = result.edit_warnings("d0", ["V3"], [])
    assert warning.startswith("Only a fragile proof protects V1 and V2")
    certain, fragile = result.edit_warnings("d0", ["V1"], [])
    assert ("does not protect V2:" in certain, "fragile proof protects V3 " in fragile) == (True, True)
    assert identified("V1 -> V2; V3", changes, assume={"changes": "general"}).edit_warnings("d0", ["V3"], []) == ()


def test_unknown_names_are_refused():
    with pytest.raises(lm.LatentmapError, match="unknown latent"):
        identified("V1; V2", []).unprotected("d0", ["V3"], [])
