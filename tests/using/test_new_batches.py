"""Encoding a batch or an instrument that the fit never saw, and what an estimate is made of."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import latentmap as lm
from latentmap.simulation.screens import simulate_screen

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    """The table, its model, and the same wells as if they had been measured on two new plates."""
    folder, screen = tmp_path_factory.mktemp("screen"), simulate_screen(plates=2, domains=2, control_units=120)
    model = lm.fit(screen.save(folder), out=folder / "model", progress=False)
    new = screen.table.assign(plate=screen.table["plate"].replace({"plate1": "x", "plate2": "y"}))
    new[screen.features] += np.random.default_rng(0).normal(0, 5, (2, 30))[(new["plate"] == "x").astype(int)]
    return screen.table, model, new, folder


def factors(model, rows, **options):
    return model.encode(rows, **options)[:, :3]


@pytest.mark.parametrize("control", ["control", "condition=control", "CONT*", ["control", "idle1"], "mask"])
def test_each_new_plate_is_aligned_by_its_controls(screen, control):
    table, model, new, _ = screen
    control = new["condition"] == "control" if control == "mask" else control
    assert factors(model, new, control=control) == pytest.approx(factors(model, table), abs=0.1)


def test_controls_of_one_domain_serve_another(screen):
    table, model, new, _ = screen
    is_control = (new["condition"] == "control") & (new["domain"] == "B")
    assert factors(model, new, control=is_control) == pytest.approx(factors(model, table), abs=0.15)


def test_known_plates_stay_as_they_are_beside_new_ones(screen):
    table, model, new, _ = screen
    both = model.encode(pd.concat([table, new]), control="control")
    assert both[: len(table)] == pytest.approx(model.encode(table))


def test_a_new_instrument_needs_no_column(screen):
    table, model, _, _ = screen
    moved = table.assign(x1=table["x1"] + 30)
    assert factors(model, moved, control="control") == pytest.approx(factors(model, table), abs=0.1)
    assert factors(model, moved) != pytest.approx(factors(model, table), abs=0.5)


@pytest.mark.parametrize(
    ("control", "message"),
    [
        (None, r"never saw 'x' and 'y'(?s:.*)--control"),
        ("contrl", r"unknown control 'contrl'(?s:.*)did you mean 'control'"),
        ("unit=well1", "no control row in plate 'y'"),
        ([True], "mask of control rows has the shape"),
    ],
)
def test_refusals(screen, control, message):
    _, model, new, _ = screen
    with pytest.raises(lm.LatentmapError, match=message):
        model.encode(new, control=control)


def test_few_controls_are_warned_of(screen):
    _, model, new, _ = screen
    with pytest.warns(lm.LatentmapWarning, match="only 1 control row in plate 'x'"):
        model.encode(new, control=["unit=well1", "unit=well2"])


def test_the_commands(screen, tmp_path):
    from latentmap.cli import app

    _, model, new, folder = screen
    new.to_csv(tmp_path / "new.csv", index=False)
    commands = [["encode", tmp_path / "new.csv", "--control", "control"], ["loadings", "--weights"]]
    for name, *options in commands:
        result = CliRunner().invoke(
            app, list(map(str, [name, folder / "model", *options, "--out", tmp_path / f"{name}.csv"]))
        )
        assert result.exit_code == 0, result.output
    written = pd.read_csv(tmp_path / "encode.csv")[list(model.columns)]
    assert written.to_numpy() == pytest.approx(model.encode(new, control="control"), abs=1e-4)
    assert pd.read_csv(tmp_path / "loadings.csv")["F1"].to_numpy() == pytest.approx(model.weights()["F1"], abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"unbiased": True}, {"dataset": "drug1 in B"}], ids=str)
def test_a_screens_scores_are_the_weighted_sums_of_its_features(screen, options):
    table, model, _, _ = screen
    rows = table.query("plate == 'plate1'")
    changes = np.diff(rows[list(model.features)], axis=0) @ model.weights(**options).to_numpy()
    assert changes == pytest.approx(np.diff(model.encode(rows, **options), axis=0), abs=1e-6)


@pytest.mark.parametrize("learner", ["linear", "neural", "flow"])
def test_the_weights_of_any_learner_nearly_give_its_estimate(world, learner):
    data, model, _ = world(learner)
    summed, encoded = data["plain"] @ model.weights().to_numpy(), model.encode(data["plain"])
    assert (summed - encoded).std(axis=0)[:2].max() < 0.3 * encoded.std(axis=0)[:2].min()
