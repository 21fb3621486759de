import warnings
from pathlib import Path
from typing import NamedTuple

import pytest
import shortcuts

import latentmap as lm
from latentmap.learning.learners import neural

CHAIN = {
    "graph": "A -> B",
    "datasets": {"plain": {}, "a": {"hard": {"A": "drug"}}, "a2": {"hard": ["A"]}, "b": {"hard": {"B": "diet"}}},
}
SENSORS = {"mixing": "sensors", "effects": "mild", "sensor_noise": 0.3}


class World(NamedTuple):
    data: lm.Simulation
    model: lm.Model
    folder: Path
    """Holds the simulated files, study.yaml and model/."""


@pytest.fixture(autouse=True, scope="module")
def _brief_training():
    """These tests are of a model's uses, for which one start, and a network that has only begun to bend, will do."""
    with pytest.MonkeyPatch.context() as patch:
        shortcuts.start_once(patch)
        shortcuts.shorten_flows(patch)
        patch.setattr(neural, "_SEGMENT_STEPS", 10)
        yield


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """`world(learner, counts)`: a chain of two latents, simulated and fitted once. Counts come with a covariate."""
    made = {}

    def make(learner="linear", counts=False):
        if (learner, counts) not in made:
            keys = {"measurement": "counts", "covariates": ["batch"]} if counts else {}
            options = SENSORS | {"depth": 500} if counts else SENSORS
            data = lm.simulate(lm.Study.from_dict(CHAIN | keys), 600, features=12 if counts else 6, **options)
            folder = tmp_path_factory.mktemp("world")
            with warnings.catch_warnings(action="ignore", category=lm.LatentmapWarning):
                effort = 1 if learner == "linear" else 0.003
                lm.fit(data.save(folder), out=folder / "model", learner=learner, effort=effort, progress=False)
            made[learner, counts] = World(data, lm.Model.load(folder / "model"), folder)
        return made[learner, counts]

    return make
