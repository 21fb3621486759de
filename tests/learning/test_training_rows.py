"""Which rows a learner gets to see."""

import numpy as np
import pytest
import torch

import latentmap as lm
from latentmap.data.splitting import HELD_OUT, fingerprints, split
from latentmap.learning.training.cluster import Cluster
from latentmap.learning.training.preparation import prepare
from latentmap.learning.training.scratch import Scratch

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    """A large control and many small conditions: the data, and the rows of their fit."""
    conditions = {f"c{number}": {"soft": ["A"]} for number in range(40)}
    study, random = lm.Study.from_dict({"graph": "A", "datasets": {"plain": {}} | conditions}), np.random.default_rng(0)
    given = {name: random.normal(size=(100 if name in conditions else 4000, 2)) for name in study.datasets}
    prepared = prepare(study, given, False, {}, Scratch(tmp_path_factory.mktemp("fit"), Cluster(torch.device("cpu"))))
    return prepared.data, prepared.table_rows()


def test_a_small_sample_holds_each_regimes_share_of_the_rows(screen):
    _, rows = screen
    assert np.bincount(rows.sample(80).regimes).tolist() == [40] + [1] * 40


def test_no_way_to_the_rows_gives_one_that_is_held_out(screen):
    data, rows = screen
    parts = split(data.rows, {name: fingerprints(values) for name, values in data.items()})
    held_out = np.concatenate([values[parts[name] == HELD_OUT, 0] for name, values in data.items()])
    samplers = rows.stored("numbers").samplers()
    given = [
        rows.sample(10_000).numbers,
        rows.half().sample(10_000).numbers,
        *(batch.x.numpy() for sampler in samplers for batch in sampler.sweep()),
        *(sampler.draw(np.random.default_rng(0), 5000).x.numpy() for sampler in samplers),
    ]
    seen = np.unique(np.concatenate([numbers[..., 0].ravel() for numbers in given]))
    assert (len(seen), len(held_out)) == (7200, 800)
    assert not np.isin(held_out, seen).any()
    assert rows.moments().merged().means[0] == pytest.approx(given[0].mean(axis=0))
