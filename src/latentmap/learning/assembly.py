"""The steps of a fit, from prepared rows to the parts of a model."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from latentmap import files
from latentmap.data.splitting import VALIDATION
from latentmap.errors import LatentmapError, LatentmapWarning, counted, unknown
from latentmap.learning.encoders.covariates import CovariateEffects
from latentmap.learning.encoders.images.hub import Weights
from latentmap.learning.learners import choice
from latentmap.learning.learners.encoding import Request, fit_encoder
from latentmap.learning.learners.protocol import Encoding, FitEncoder, Learned, Learner, Problem
from latentmap.learning.measurement.counts import CountLaw
from latentmap.learning.parts import Fit, Parts
from latentmap.learning.training.journal import Journal
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.preparation import Prepared
from latentmap.learning.training.rows import SampleSize, TrainingRows
from latentmap.stats.matrices import Array, dense
from latentmap.study import Study
from latentmap.study.nuisance import with_nuisance
from latentmap.version import __version__

PRIORS, PRESETS = ("auto", "linear", "neural"), ("default", "paper")
_MOST_EFFORT = 1000
_SAMPLE = SampleSize(cells=20_000_000, fewest=3000, most=50_000)
_VALIDATION_ROWS, _VALIDATION_REGIMES = 2000, 8  # that loss is only for the record


@dataclass(frozen=True)
class Settings:
    """The arguments of `fit` that decide its result."""

    seed: int
    learner: str | Learner
    prior: str
    preset: str
    effort: float
    encoder: Weights | FitEncoder | None

    @classmethod
    def checked(
        cls,
        study: Study,
        seed: int,
        learner: str | Learner,
        prior: str,
        preset: str,
        effort: float,
        encoder: files.PathLike | FitEncoder | None,
    ) -> Settings:
        options: list[tuple[str, str, tuple[str, ...]]] = [("prior", prior, PRIORS), ("preset", preset, PRESETS)]
        if not hasattr(learner, "fit"):
            options.append(("learner", str(learner), ("auto", *choice.LEARNERS)))
        for kind, given, known in options:
            if given not in known:
                raise unknown(kind, str(given), known)
        if not isinstance(seed, Integral) or seed < 0 or not 0 < effort <= _MOST_EFFORT:
            fix = f"use a whole seed of 0 or more, and an effort above 0 and up to {_MOST_EFFORT}"
            raise LatentmapError("these settings are impossible", fix)
        choice.require_compatible(learner, prior, preset)
        weights = encoder if encoder is None or callable(encoder) else Weights.named(str(encoder))
        return cls(int(seed), learner, prior, preset, float(effort), weights)

    @property
    def record(self) -> dict[str, Any]:
        """As JSON can hold them."""
        learner = self.learner if isinstance(self.learner, str) else self.learner.name
        encoder = self.encoder.__name__ if callable(self.encoder) else self.encoder and asdict(self.encoder)
        return vars(self) | {"learner": learner, "encoder": encoder}

    def encoding(self, prepared: Prepared, trainer: Trainer) -> Encoding:
        if callable(self.encoder):
            return self.encoder(prepared)
        is_flow = self.preset == "paper" or self.prior == "neural"
        request = Request(self.encoder, "flow" if is_flow else self.record["learner"])
        return fit_encoder(prepared, trainer, self.effort, request)


def learn(study: Study, prepared: Prepared, settings: Settings, journal: Journal) -> Parts:
    """`study` is the user's, with any datasets that have no rows."""
    trainer = Trainer(journal, settings.seed)
    encoding = settings.encoding(prepared, trainer)
    screen = prepared.screen
    covariates = CovariateEffects.fit(prepared.regressors, screen.by_arm(encoding.rows) if screen else encoding.rows)
    rows = encoding.rows.through(covariates.removed)
    problem = Problem(prepared.study, rows, trainer, settings.effort, settings.prior, encoding.is_embedding, screen)
    learner, why = encoding.choice or choice.choose(problem, settings.learner, settings.preset)
    learned = learner.fit(problem)

    modelled = with_nuisance(prepared.study, learned.fit.prior.structure.size)
    if len(modelled.latents) > len(study.latents) and journal.cluster.leads:
        *_, extra = modelled.latents
        changes = "differs between the domains" if extra in prepared.study.latents else "never changes"
        warnings.warn(
            f"The data vary in {counted(modelled.dims[extra], 'direction')} more than the latents do, so the model "
            f"has a block {extra!r} that {changes}. Its map is that of the study with this block.",
            LatentmapWarning,
            stacklevel=3,
        )
    centre, spread = learned.units or _units(learned.fit, rows)
    training = settings.record | {
        "learner": learner.name,
        "encoder": encoding.description,
        "why": f"{encoding.why} {why}".strip(),
        "version": __version__,
        "finished": not journal.was_cut_short,
        "processes": journal.cluster.size,
        "chosen": learned.description,
        "tried": list(learned.tried or _validated(learned, rows)),
        "curves": [*trainer.curves_of(["autoencoder"]), *learned.curves],
    }
    return Parts(
        study=modelled,
        unrun={name: dataset for name, dataset in study.datasets.items() if name not in modelled.datasets},
        encoder=encoding.encoder,
        covariates=covariates,
        fit=learned.fit,
        counts=_count_law(modelled, learned.fit, rows, covariates) if study.measurement == "counts" else None,
        mechanisms=learned.mechanisms,
        second=learned.second,
        free=learned.free,
        centre=centre,
        spread=spread,
        seen=prepared.seen,
        seen_format=2,
        fingerprint=prepared.fingerprint,
        training=training,
    )


def _latents(fit: Fit, rows: TrainingRows) -> TrainingRows:
    return rows.through(lambda numbers, _: fit.measurement.infer(numbers, fit.prior))


def _units(fit: Fit, rows: TrainingRows) -> tuple[Array, Array]:
    latents = _latents(fit, rows).sample(_SAMPLE.rows(rows.width)).numbers
    return latents.mean(axis=0), np.maximum(latents.std(axis=0), 1e-12)


def _validated(learned: Learned, rows: TrainingRows) -> Iterator[dict[str, Any]]:
    if (rows.parts == VALIDATION).any():
        fit, (numbers, _, regimes) = learned.fit, rows.sample(_VALIDATION_ROWS, VALIDATION)
        largest = np.argsort(-np.bincount(regimes), kind="stable")[:_VALIDATION_REGIMES]
        losses = [fit.measurement.loss(numbers[regimes == r], fit.prior, r) for r in largest.tolist() if r in regimes]
        yield {"model": learned.description, "loss": float(np.concatenate(losses).mean())}


def _count_law(study: Study, fit: Fit, rows: TrainingRows, covariates: CovariateEffects) -> CountLaw:
    size = _SAMPLE.rows(rows.width)
    numbers, codes, regimes = rows.sample(size)
    latents, random = np.empty((len(numbers), fit.prior.structure.size)), np.random.default_rng(0)
    for regime in np.unique(regimes).tolist():
        latents[regimes == regime] = fit.posterior_draws(numbers[regimes == regime], regime, random)
    counts = replace(rows, numbers_of=lambda features, _: dense(features)).sample(size).numbers
    changes = [len(study.changes(name)) for name, *_ in study.regimes]
    reference = min(range(len(changes)), key=lambda regime: (changes[regime], -rows.counts[regime]))
    return CountLaw.fit(counts, np.hstack([latents, covariates.design(codes)]), regimes == reference)
