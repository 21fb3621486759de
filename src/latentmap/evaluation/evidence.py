"""All that the checks look at, gathered one dataset at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple, Protocol

import numpy as np

from latentmap.data.images import Images
from latentmap.data.inspection import Inspection, LinearLaw
from latentmap.data.rows import Data, Rows
from latentmap.effects.summary import Summary
from latentmap.errors import LatentmapError
from latentmap.evaluation.units import Clustering, effective_rows, unit_size
from latentmap.identification.result import DisentanglementMap
from latentmap.stats.matrices import Array
from latentmap.study import Study
from latentmap.study.nuisance import nuisance_of

FEWEST_HELD_OUT = 12
FEWEST_CHECKED = 30  # rows of a dataset
_HELD_OUT_ROWS, _CHECKED_ROWS, _REHEARSED_ROWS = 60_000, 40_000, 6000  # of all datasets together
_LEAST_ROWS, _MOST_CHECKED = 200, 3000  # of a dataset that has so many
_REHEARSED_SMALL = 100  # datasets that are too small to check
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
    @property
    def summary(self) -> Summary | None: ...
    def has_seen(self, rows: Any) -> Array: ...
    def inspect(self, rows: Any, dataset: str) -> Inspection: ...


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of one dataset, or of small replicates. `Inspection` explains the fields.

    A test of fit loses no validity on the rows of the fit, which are ten times as many as the held-out ones, so
    these are of both kinds. `available` counts those that were left out for speed too. Where the dataset has a hard
    intervention, `as_control` is the rows' noise under the mechanisms of their domain's control.
    """

    datasets: tuple[str, ...]
    available: float
    noise: Array
    calibrated: Array
    conditionals: tuple[int, ...]
    contexts: tuple[tuple[int, ...], ...]
    law_of_dataset: Callable[[], LinearLaw]
    units: Array | None = None
    as_control: Array | None = None

    @property
    def law(self) -> LinearLaw:
        """Computed each time, since a large screen's would not fit in memory."""
        return self.law_of_dataset()

    @property
    def name(self) -> str:
        return self.datasets[0]

    def __len__(self) -> int:
        return len(self.noise)


class HeldOut(NamedTuple):
    """One dataset's rows that took no part in the fit. `rows` are their positions.

    They are `independent` of the fit unless they all come from units of which it saw other rows.
    """

    rows: Array
    latents: Array
    within: Array
    loss: Array
    free_loss: Array | None
    second: Array | None
    independent: bool = True


@dataclass(frozen=True, eq=False)
class Evidence:
    """`drawn` are latents from the fitted prior, as many of each dataset; `estimated` is how the model reads them.

    The first of the `samples` is the reference: the one that shares the most mechanisms with the others.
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
    clustering: Clustering = field(default_factory=Clustering)
    summary: Summary | None = None

    @property
    def study(self) -> Study:
        return self.map.study

    @cached_property
    def nuisance(self) -> str | None:
        """The block that a learner adds for directions that the study does not name."""
        return nuisance_of(self.study)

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

    @property
    def reference(self) -> Sample:
        return self.samples[0]

    @cached_property
    def controls(self) -> Mapping[str, Sample]:
        """For each domain, its first sample without interventions."""
        datasets = ((self.study.dataset(sample.name), sample) for sample in self.samples[::-1])
        return {dataset.domain: sample for dataset, sample in datasets if not dataset.interventions}

    @property
    def replicates(self) -> str:
        """What the evidence is counted in, as a word."""
        return "units" if self.study.unit else "rows"

    @cached_property
    def effective_rows(self) -> Array:
        """(samples, coordinates): how many independent rows each sample is worth, for that coordinate's mean."""
        rows, sizes = np.array([[len(sample), unit_size(sample.units)] for sample in self.samples]).T[..., None]
        return effective_rows(rows, sizes, np.broadcast_to(self.clustering.of_means, len(self.owners)))

    @cached_property
    def effective_products(self) -> Array:
        """The same for each sample's spreads, correlations and curves."""
        rows, sizes = np.array([[len(sample), unit_size(sample.units)] for sample in self.samples]).T
        return effective_rows(rows, sizes, self.clustering.of_products)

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
    study, seen = model.map.study, {name: model.has_seen(rows) for name, rows in data.rows.items()}
    all_rows, unseen = sum(map(len, seen.values())), sum(int((~mask).sum()) for mask in seen.values())
    # A small study holds out few rows, and a thin screen none. Its checks then lack power, and say so.
    if not unseen and max(map(len, seen.values())) >= _ALONE_FROM:
        fix = "evaluate on the whole data of the fit, or on new rows"
        raise LatentmapError("the model has seen all of these rows", fix)
    reference, random = reference_of(study, data), np.random.default_rng(0)
    controls = {one.domain: name for name, one in [*study.datasets.items()][::-1] if not one.interventions}
    most_held_out = max(_HELD_OUT_ROWS // len(data), _LEAST_ROWS)
    samples, held_out, rehearsals, arms = [], {}, [], []
    of_regimes = Counter[int]()
    for name, mask in seen.items():
        of_regimes[study.regime_of[name]] += len(mask)
    large = {name for name in data if of_regimes[study.regime_of[name]] >= FEWEST_CHECKED}
    rehearsed = large.union(list(data)[:: ceil(len(data) / _REHEARSED_SMALL)])
    for name, rows in data.rows.items():
        most = _MOST_CHECKED if name == reference else np.clip(_CHECKED_ROWS // len(data), _LEAST_ROWS, _MOST_CHECKED)
        new, old = (random.permutation(np.flatnonzero(mask)) for mask in (~seen[name], seen[name]))
        new = np.sort(new[:most_held_out])
        own = taken(rows, np.concatenate([new, np.sort(old[: max(most - len(new), 0)])]))
        found, dataset = model.inspect(own, name), study.dataset(name)
        if len(new):
            first = found.first(len(new))
            within = first.within if rows.truth else first.latents
            is_new = rows.units is None or not np.isin(rows.units[new], rows.units[seen[name]]).all()
            held_out[name] = HeldOut(new, first.latents, within, first.loss, first.free_loss, first.second, is_new)
        if name in rehearsed:
            rehearsals.append(found.rehearsal(ceil(_REHEARSED_ROWS / len(rehearsed))))
        if name not in large:  # no check would use it, and each dataset's noise costs a decomposition
            continue
        # New rows, however many, pin a latent no better than the rows of the fit did.
        sample = _sample(name, found, len(rows) * min(found.rows_of_the_fit / all_rows, 1), own.units)
        if dataset.hard and dataset.domain in controls:
            sample = replace(sample, as_control=model.inspect(own, controls[dataset.domain]).noise)
        samples.append(sample)
        if own.units is not None:
            doses = np.zeros(len(own)) if own.doses is None or not dataset.interventions else own.doses
            arms += [(sample.noise[doses == dose], own.units[doses == dose]) for dose in np.unique(doses)]
    clustering = Clustering.of(arms) if arms else Clustering()
    drawn, estimated = map(np.vstack, zip(*rehearsals, strict=True))
    some = taken(data.rows[reference], np.arange(len(seen[reference]))[:1000])
    lost = model.inspect(some, reference).unmodelled_noise  # what the model takes for signal, though it is noise
    return Evidence(
        map=model.map,
        training=model.training,
        reliability={q: share * (1 - float(lost[study.spans[q]].mean())) for q, share in model.reliability.items()},
        samples=_checked(samples, clustering),
        held_out=held_out,
        seen=seen,
        drawn=drawn,
        estimated=estimated,
        is_partial=not model.can_draw,
        is_linear=found.is_linear,
        is_exact=found.is_exact,
        advice_on_curves=found.advice_on_curves,
        clustering=clustering,
        summary=model.summary,
    )


def _sample(name: str, found: Inspection, available: float, units: Array | None) -> Sample:
    noise = found.noise.clip(-FARTHEST_NOISE, FARTHEST_NOISE).astype(np.float32)
    calibrated, rowless = found.calibrated.astype(np.float32), found.first(0)
    return Sample((name,), available, noise, calibrated, found.conditionals, found.contexts, lambda: rowless.law, units)


def _checked(samples: Sequence[Sample], clustering: Clustering) -> tuple[Sample, ...]:
    """Those that are large enough, the reference first. From here on, `available` counts independent rows."""
    checked = []
    for sample in (sample for sample in _pooled(samples) if len(sample) >= FEWEST_CHECKED):
        size = 1 + (unit_size(sample.units) - 1) * sample.available / len(sample)
        worth = effective_rows(sample.available, size, float(np.mean(clustering.of_means)))
        checked.append(replace(sample, available=float(worth)))
    uses = Counter(number for sample in checked for number in sample.conditionals)
    reference = max(checked, key=lambda one: (sum(uses[n] for n in one.conditionals), len(one)), default=None)
    return tuple(sorted(checked, key=lambda sample: sample is not reference))


def reference_of(study: Study, data: Data) -> str:
    """The dataset with the fewest changes; of equals, the largest."""
    return min(data, key=lambda name: (len(study.changes(name)), -len(data.rows[name])))


def taken(rows: Rows, chosen: Array) -> Rows:
    features = rows.features.take(chosen) if isinstance(rows.features, Images) else rows.features[chosen]
    units, doses = (None if column is None else column[chosen] for column in (rows.units, rows.doses))
    covariates = {name: column[chosen] for name, column in rows.covariates.items()}
    return Rows(features, covariates=covariates, units=units, doses=doses)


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
        units = [sample.units for sample in replicates if sample.units is not None]
        yield replace(
            replicates[0],
            datasets=tuple(sample.name for sample in replicates),
            available=sum(sample.available for sample in replicates),
            noise=np.vstack([sample.noise for sample in replicates]),
            calibrated=np.vstack([sample.calibrated for sample in replicates]),
            units=np.concatenate(units) if units else None,
        )
