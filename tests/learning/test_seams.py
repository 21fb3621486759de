"""A learner and an encoder that the package has never heard of work wherever its own do."""

from dataclasses import dataclass, replace

import grimp
import numpy as np
import pytest
import torch

import latentmap as lm
from latentmap.data.matching import matched_rows
from latentmap.learning.encoders.protocol import Given
from latentmap.learning.learners.linear.reduction import moments_of
from latentmap.learning.learners.protocol import Encoding, Learned
from latentmap.learning.parts import Fit
from latentmap.learning.priors.moments import regress
from latentmap.learning.priors.prior import Prior
from latentmap.learning.priors.structure import obeying
from latentmap.learning.storage.format_3 import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::latentmap.LatentmapWarning")
STUDY = {
    "graph": "A -> B",
    "datasets": {"plain": {}, "a": {"hard": ["A"]}, "a2": {"hard": ["A"]}, "b": {"hard": ["B"]}},
}


@dataclass(frozen=True)
class Logarithms:
    size: int
    features = None
    takes_images = False
    can_decode = True

    def read(self, rows, covariates, part, drop_missing):
        matched = matched_rows(rows, self.size)
        return Given(matched.values, matched=matched)

    def encode(self, features):
        return np.log(np.asarray(features, float))

    def decode(self, numbers):
        return np.exp(numbers)


def fit_logarithms(prepared):
    rows = prepared.table_rows()
    encoder = Logarithms(rows.width)
    return Encoding(encoder, replace(rows, numbers_of=lambda features, _: encoder.encode(features)), "logarithms")


@dataclass(frozen=True)
class Identity:
    """The measurement whose numbers are the latents."""

    is_linear = True
    is_exact = True
    precision = None
    advice = "Measure the latents themselves."

    def infer(self, numbers, prior, regime=None):
        return numbers

    def invert(self, numbers):
        return numbers

    def abduct(self, numbers, prior, regime):
        return prior.abduct(numbers, regime)

    def generate(self, latents, random=None):
        return latents

    def move(self, numbers, before, after):
        return after

    def loss(self, numbers, prior, regime):
        return -prior.log_prob(torch.from_numpy(numbers.T.copy())[None], torch.tensor([regime]))[0].numpy()

    def reliability(self, prior):
        return np.ones(prior.structure.size)


class Regression:
    name = "regression"

    def fit(self, problem):
        prior = Prior(obeying(problem.study)).double().requires_grad_(False)
        regress(prior, moments_of(problem.rows))
        return Learned(Fit(Identity(), prior), prior, "the features as latents")


@pytest.fixture(scope="module")
def outside():
    study = lm.Study.from_dict(STUDY)
    truth = lm.simulate(study, 600, effects="mild").truth
    data = {name: np.exp(np.column_stack([latents["A"], latents["B"]])) for name, latents in truth.items()}
    return study, data, lm.fit(study, data, learner=Regression(), encoder=fit_logarithms, progress=False)


def test_they_encode_edit_and_predict(outside):
    _, data, model = outside
    assert (model.training["learner"], model.training["encoder"]) == ("regression", "logarithms")
    assert np.corrcoef(model.encode(data["b"])[:, 0], np.log(data["b"][:, 0]))[0, 1] == pytest.approx(1)
    edited = model.edit(data["plain"], dataset="plain", shift={"B": 1})
    assert edited[:, 0] == pytest.approx(data["plain"][:, 0])
    assert (edited[:, 1] > data["plain"][:, 1]).all()
    assert model.predict("plain").to_numpy() == pytest.approx(data["plain"].mean(axis=0), rel=0.3)


def test_they_are_evaluated_and_reported(outside, tmp_path):
    study, data, model = outside
    assert {found.verdict for found in lm.evaluate(model, data).verdicts.values()} <= {"supported", "untested"}
    swapped = {name: rows[:, ::-1] for name, rows in data.items()}
    assert "contradicted" in {found.verdict for found in lm.evaluate(model, swapped).verdicts.values()}
    lm.report(study, tmp_path / "report.html", model=model, data=data)
    assert "The features as latents" in (tmp_path / "report.html").read_text()


def test_they_are_stored_once_their_kinds_are_named(outside, tmp_path, monkeypatch):
    _, data, model = outside
    with pytest.raises(lm.LatentmapError, match="no kind for the part Logarithms"):
        model.save(tmp_path / "refused")
    monkeypatch.setitem(KINDS, "logarithms", Logarithms)
    monkeypatch.setitem(KINDS, "identity", Identity)
    model.save(tmp_path / "model")
    assert lm.Model.load(tmp_path / "model").encode(data["a"]) == pytest.approx(model.encode(data["a"]))


def test_no_modules_of_learning_import_each_other():
    graph = grimp.build_graph("latentmap", cache_dir=None)
    assert not [
        (module, imported)
        for module in graph.find_descendants("latentmap.learning")
        for imported in graph.find_modules_directly_imported_by(module)
        if graph.chain_exists(imported, module)
    ]
