"""All that the checks look at, gathered one dataset at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple, Protocol

import numpy as np

from latentmap.data.images import Images
from latentmap.data.inspection import Inspection, LinearLaw
from latentmap.data.rows import Data, Rows
from latentmap.errors import LatentmapError
from latentmap.evaluation.nuisance import fragile_proofs, searched
from latentmap.identification.objections import Caveat
from latentmap.identification.result import DisentanglementMap
from latentmap.stats.matrices import Array
from latentmap.study import Study
from latentmap.study.nuisance import nuisance_of

FEWEST_HELD_OUT = 12
_LEAST_HELD_OUT_SHARE = 0.05
FEWEST_CHECKED = 30  # rows of a dataset
_HELD_OUT_ROWS, _CHECKED_ROWS, _REHEARSED_ROWS = 60_000, 40_000, 6000  # of all datasets together
_LEAST_HELD_OUT, _LEAST_CHECKED, _MOST_CHECKED = 200, 400, 3000  # of a dataset that has so many
_DISTURBED_ROWS = 1000
_ALONE_FROM = 100  # rows; smaller replicates are checked together
FARTHEST_NOISE = 5  # so that one wild row fails no check


class Fitted(Protocol):
    """What `evaluate` needs of a `Model`."""

    @property
    def map(self) -> DisentanglementMap: ...
    @property
    def features(self) -> tuple[str, ...] | None: ...
    @property
    def training(self) -> Mapping[str, Any]: ...
    @property
    def reliability(self) -> Mapping[str, float]: ...
    @property
    def can_draw(self) -> bool: ...
    def has_seen(self, rows: Any) -> Array: ...
    def inspect(self, rows: Any, dataset: str) -> Inspection: ...


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of one dataset, or of small replicates. `Inspection` explains the fields.

    A test of fit loses no validity on the rows of the fit, which are ten times as many as the held-out ones, so
    these are of both kinds. `available` counts those that were left out for speed too.
    """

    datasets: tuple[str, ...]
    available: float
    noise: Array
    calibrated: Array
    conditionals: tuple[int, ...]
    contexts: tuple[tuple[int, ...], ...]
    law: LinearLaw

    @property
    def name(self) -> str:
        return self.datasets[0]

    def __len__(self) -> int:
        return len(self.noise)


class HeldOut(NamedTuple):
    """One dataset's rows that took no part in the fit. `rows` are their positions."""

    rows: Array
    latents: Array
    within: Array
    loss: Array
    free_loss: Array | None
    second: Array | None


@dataclass(frozen=True, eq=False)
class Evidence:
    """`drawn` are latents from the fitted prior, as many of each dataset; `estimated` is how the model reads them.

    A model `is_partial` if it keeps only some directions of each row, and so never sees what else they hold.
    """

    map: DisentanglementMap
    training: Mapping[str, Any]
    reliability: Mapping[str, float]
    samples: tuple[Sample, ...]
    held_out: Mapping[str, HeldOut]
    seen: Mapping[str, Array]
    drawn: Array
    estimated: Array
    is_partial: bool
    is_linear: bool
    is_exact: bool
    advice_on_curves: str

    @property
    def study(self) -> Study:
        return self.map.study

    @cached_property
    def nuisance(self) -> str | None:
        """The block that a learner adds for directions that the study does not name."""
        return nuisance_of(self.study)

    @cached_property
    def fragile(self) -> Mapping[str, Mapping[str, Caveat]]:
        """For each latent, the others from which its proof is fragile."""
        found: dict[str, dict[str, Caveat]] = {latent: {} for latent in self.study.latents}
        for (latent, other), caveat in fragile_proofs(self.map, searched(self.map)).items():
            found[latent][other] = caveat
        return found

    @cached_property
    def factors(self) -> tuple[str, ...]:
        """The latents of the user's study."""
        return tuple(latent for latent in self.study.latents if latent != self.nuisance)

    @cached_property
    def promised(self) -> tuple[str, ...]:
        """The factors of which the map proves something: that they are free of another factor, if there is one."""
        rivals = set(self.factors if len(self.factors) > 1 else self.study.latents)
        return tuple(latent for latent in self.factors if not rivals <= set(self.map.may_depend_on[latent]))

    @cached_property
    def owners(self) -> tuple[str, ...]:
        """The latent of each coordinate."""
        return tuple(latent for latent, span in self.study.spans.items() for _ in span)

    @cached_property
    def reference(self) -> Sample:
        """The sample that shares the most conditionals with the others; of equals, the largest."""
        uses = Counter(number for sample in self.samples for number in sample.conditionals)
        return max(self.samples, key=lambda sample: (sum(uses[n] for n in sample.conditionals), len(sample)))

    @cached_property
    def targets(self) -> frozenset[str]:
        """The latents that some dataset changes."""
        return frozenset(latent for name in self.study.datasets for latent in self.study.changes(name))

    @cached_property
    def changing(self) -> Mapping[str, Sequence[Sample]]:
        """For each latent, the samples in which its mechanism is not the reference's."""
        found: dict[str, list[Sample]] = {latent: [] for latent in self.study.latents}
        for sample in self.samples:
            own, usual = self.study.changes(sample.name), self.study.changes(self.reference.name)
            for latent in own | usual:
                found[latent] += [sample] if own.get(latent) != usual.get(latent) else []
        return found

    def allowed(self, latent: str) -> list[int]:
        """The coordinates that the map lets this latent depend on."""
        return [i for other in self.map.may_depend_on[latent] for i in self.study.spans[other]]


def gather(model: Fitted, data: Data) -> Evidence:
    seen = {name: model.has_seen(rows) for name, rows in data.rows.items()}
    all_rows, unseen = sum(map(len, seen.values())), sum(int((~mask).sum()) for mask in seen.values())
    # A small study holds out few rows. Its checks then lack power, and say so.
    if unseen < FEWEST_HELD_OUT and unseen < _LEAST_HELD_OUT_SHARE * all_rows:
        fix = "evaluate on the whole data of the fit, or on new rows"
        raise LatentmapError("the model has seen nearly all of these rows", fix)
    most_held_out = max(_HELD_OUT_ROWS // len(data), _LEAST_HELD_OUT)
    most_checked = int(np.clip(_CHECKED_ROWS // len(data), _LEAST_CHECKED, _MOST_CHECKED))
    samples, held_out, rehearsals, random = [], {}, [], np.random.default_rng(0)
    for name, rows in data.rows.items():
        new, old = np.flatnonzero(~seen[name])[:most_held_out], np.flatnonzero(seen[name])
        old = np.sort(random.permutation(old)[: max(most_checked - len(new), 0)])
        found = model.inspect(taken(rows, np.concatenate([new, old])), name)
        # New rows, however many, pin a latent no better than the rows of the fit did.
        available = len(rows) * min(found.rows_of_the_fit / all_rows, 1)
        noise, calibrated = found.noise.clip(-FARTHEST_NOISE, FARTHEST_NOISE), found.calibrated
        law = LinearLaw(*(values.astype(np.float32) for values in found.law))
        noise, calibrated = noise.astype(np.float32), calibrated.astype(np.float32)
        samples.append(Sample((name,), available, noise, calibrated, found.conditionals, found.contexts, law))
        rehearsals.append(found.rehearsal(ceil(_REHEARSED_ROWS / len(data))))
        if len(new):
            own = found.first(len(new))
            held_out[name] = HeldOut(new, own.latents, own.within, own.loss, own.free_loss, own.second)
    drawn, estimated = map(np.vstack, zip(*rehearsals, strict=True))
    checked = tuple(sample for sample in _pooled(samples) if len(sample) >= FEWEST_CHECKED)
    kind = (not model.can_draw, found.is_linear, found.is_exact, found.advice_on_curves)
    reliability = _reliability(model, data)
    return Evidence(model.map, model.training, reliability, checked, held_out, seen, drawn, estimated, *kind)


def reference_of(study: Study, data: Data) -> str:
    """The dataset with the fewest changes; of equals, the largest."""
    return min(data, key=lambda name: (len(study.changes(name)), -len(data.rows[name])))


def _reliability(model: Fitted, data: Data) -> dict[str, float]:
    """The model's own, less the noise that it takes for signal."""
    study, name = model.map.study, reference_of(model.map.study, data)
    rows = taken(data.rows[name], np.arange(min(len(data.rows[name]), _DISTURBED_ROWS)))
    lost = model.inspect(rows, name).unmodelled_noise
    return {q: share * (1 - float(lost[study.spans[q]].mean())) for q, share in model.reliability.items()}


def taken(rows: Rows, chosen: Array) -> Rows:
    features = rows.features.take(chosen) if isinstance(rows.features, Images) else rows.features[chosen]
    return Rows(features, covariates={name: column[chosen] for name, column in rows.covariates.items()})


def blocks(study: Study, values: Array) -> dict[str, Array]:
    return {latent: values[:, span.start : span.stop] for latent, span in study.spans.items()}


def _pooled(samples: Sequence[Sample]) -> Iterator[Sample]:
    small: dict[tuple[int, ...], list[Sample]] = {}
    for sample in samples:
        if len(sample) >= _ALONE_FROM:
            yield sample
        else:
            small.setdefault(sample.conditionals, []).append(sample)
    for replicates in small.values():
        yield replace(
            replicates[0],
            datasets=tuple(sample.name for sample in replicates),
            available=sum(sample.available for sample in replicates),
            noise=np.vstack([sample.noise for sample in replicates]),
            calibrated=np.vstack([sample.calibrated for sample in replicates]),
        )
