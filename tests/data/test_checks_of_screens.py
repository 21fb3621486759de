"""`check` on screens: wells are the evidence, and thin ones raise no false alarm."""

import numpy as np
import pandas as pd
import pytest

import latentmap as lm


def screen(effects, wells, rows, width=6, offsets=0.0, crossed=False, seed=0):
    """A condition for each of the `effects`, which move the first third of the features."""
    rng = np.random.default_rng(seed)
    arm, well, _ = np.indices((len(effects), wells, rows)).reshape(3, -1)
    unit = well if crossed else arm * wells + well
    values = rng.normal(size=(len(arm), width)) + rng.normal(0, offsets, (unit.max() + 1, width))[unit]
    values[:, : width // 3] += np.array(effects, dtype=float)[arm, None]
    frame = pd.DataFrame(values).add_prefix("x")
    return frame.assign(arm=[f"c{n}" for n in arm], well=[f"w{n}" for n in unit]).sample(frac=1, random_state=0)


def found(frame, acting, **keys):
    datasets = {name: {"soft": ["P"] if int(name[1:]) in acting else []} for name in sorted(set(frame.arm))}
    content = {"graph": "P", "data": {"file": "rows.csv", "by": "arm"}, "datasets": datasets, "control": "c0"}
    findings = lm.check(lm.Study.from_dict(content | keys), frame).findings
    return {finding.kind: finding.datasets for finding in findings if finding.kind != "left out"}


@pytest.mark.parametrize("seed", range(3))
def test_differences_between_wells_are_none_between_conditions(seed):
    frame = screen([0] * 6 + [2], 3, 100, offsets=0.4, seed=seed)
    assert found(frame, [6]).keys() == {"unit", "declared same"}
    assert found(frame, [6], unit="well") == {}
    assert found(frame, [], unit="well") == {"declared same": ("c0", "c6")}


def test_donors_pair_the_comparison():
    frame = screen([0, 0, 0.8], 6, 100, offsets=1, crossed=True)
    assert found(frame, [], unit="well") == {"declared same": ("c0", "c2")}
    assert found(frame, [1, 2], unit="well") == {"declared different": ("c0", "c1")}


def test_conditions_look_the_same_only_where_the_wells_could_tell():
    assert found(screen([0, 0], 20, 40, offsets=0.2), [1], unit="well") == {"declared different": ("c0", "c1")}
    assert found(screen([0, 0], 2, 400, offsets=0.4), [1], unit="well") == {}
    assert found(screen([0, 0], 1, 400, offsets=0.4), [], unit="well") == {}


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize(("wells", "keys"), [(1, {"differences": True, "control": None}), (1, {}), (3, {}), (6, {})])
def test_a_thin_draft_raises_no_alarm(wells, keys, counts):
    frame = screen([0] * 10 + [0.3, 1, 2] * 10, wells, 1, width=900)
    if counts := counts and "differences" not in keys:
        rates = np.exp(frame.iloc[:, :900] / 4) * np.geomspace(0.2, 50, 900)
        frame.iloc[:, :900] = np.random.default_rng(0).poisson(rates)
    measurement = "counts" if counts else "continuous"
    assert found(frame, range(10, 40), drafted=True, measurement=measurement, **keys) == {}


def test_a_plate_confounds_only_if_it_has_no_controls():
    frame = screen([0] + [1] * 8, 8, 1).sort_index()
    frame["plate"] = [f"p{n % 4}" for n in range(8)] + [f"p{n // 16}" for n in range(64)]
    assert found(frame, range(1, 9), covariates=["plate"]) == {}
    frame.loc[frame.arm == "c8", "plate"] = "p9"
    assert found(frame, range(1, 9), covariates=["plate"]) == {"confounded covariate": ("c8",)}


def test_the_effects_of_many_batches_are_removed():
    frame, rng = screen([0, 0], 1, 1500).drop(columns="well"), np.random.default_rng(1)
    frame["batch"] = rng.integers(0, 100, 3000) + 20 * (frame.arm == "c1")
    frame["x0"] += frame.batch / 10
    assert found(frame, [], covariates=["batch"]) == {}
    assert "declared same" in found(frame, [])
