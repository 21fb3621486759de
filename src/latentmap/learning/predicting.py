"""Predictions: from the measured changes in a screen, and from the model's mechanisms in any other study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentmap.data.designs import domain_in_design
from latentmap.display import Printable
from latentmap.effects.forecasts import transport
from latentmap.effects.forecasts.forecasting import Forecast, Forecaster
from latentmap.effects.forecasts.guesses import Trial
from latentmap.errors import LatentmapError, listed, unknown
from latentmap.learning import generating
from latentmap.learning.parts import Parts
from latentmap.learning.priors.combining import stacked_changes
from latentmap.learning.summarising import summary_of
from latentmap.stats.matrices import Array
from latentmap.study import Dataset, Study
from latentmap.study.labels import parts_of

_POOR = 0.25  # the share of a dataset's squared change that the model may miss
_BEYOND_NOISE = 3  # times what the noise of the dataset's mean explains


class GivenBack(NamedTuple):
    """The `share` of a dataset's measured change that the model gives back, and the `feature` that it misses most."""

    dataset: str
    share: float
    is_poor: bool
    feature: str
    measured: float
    modelled: float

    def __str__(self) -> str:
        return (
            f"The model gives back only {self.share:.0%} of the change of {self.dataset}: {self.feature} changed by "
            f"{self.measured:+.3g}, and by {self.modelled:+.3g} in the model. What it misses was added to the "
            "prediction, but the study is probably wrong, so do not rely on its mechanisms."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Printable):
    """What `predict` found.

    Attributes:
        datasets: The datasets or conditions that act together.
        values: A row for each feature, the most changed first, and none for images. The column `predicted` is always
            there. `reference`, `additive`, and the `change` between `low` and `high`, are there if they can be told.
        basis: "observed" if it was run; "transported" if the selection diagram carries it over from another domain;
            and otherwise "extrapolated".
        reasons: Sentences on how it was made.
        factors: Each factor's `effect`, between `low` and `high` with 95% confidence.
        trials: How this kind of prediction did on the study's own held-out pairs, doses or domains.
        weights: The domains that it was taken from.
        given_back: How well the model gives back each dataset that it was built from, where the model made it.
    """

    datasets: tuple[str, ...]
    values: pd.DataFrame
    basis: str = "extrapolated"
    reasons: tuple[str, ...] = ()
    factors: pd.DataFrame = field(default_factory=pd.DataFrame)
    trials: tuple[Trial, ...] = ()
    weights: Mapping[str, float] = field(default_factory=dict)
    given_back: tuple[GivenBack, ...] = ()
    _order: Array | None = None

    @property
    def in_order(self) -> pd.DataFrame:
        """The `values` in the order of the features."""
        return self.values if self._order is None else self.values.iloc[np.argsort(self._order)]

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences on the datasets that the model misses."""
        return tuple(str(one) for one in self.given_back if one.is_poor)

    def to_json(self) -> dict[str, Any]:
        """What `predict --json` prints."""
        values, factors = (table.astype(object).where(table.notna(), None) for table in (self.values, self.factors))
        columns = dict.fromkeys(("predicted", "additive", "reference")) | {n: values[n].to_dict() for n in values}
        trials = [asdict(trial) | {"gives_baseline": trial.gives_baseline} for trial in self.trials]
        return {"datasets": self.datasets, "basis": self.basis, "reasons": self.reasons, **columns} | {
            "factors": factors.to_dict("index"),
            "trials": [{key: value for key, value in trial.items() if key != "widths"} for trial in trials],
            "weights": dict(self.weights),
            "given_back": [one._asdict() for one in self.given_back],
            "warnings": self.warnings,
        }


class Request(NamedTuple):
    """The `datasets` whose interventions are to act, each from the `domain` if it was run there."""

    names: tuple[str, ...]
    datasets: list[Dataset]
    dose: float | None
    domain: str

    @classmethod
    def of(cls, parts: Parts, names: Sequence[str], dose: float | None, domain: str | None) -> Request:
        """A name is that of a dataset, of a condition, or of a label that a condition pools; or joins such names."""
        study = parts.whole_study
        if dose is not None and not study.dose:
            raise LatentmapError(
                "this study has no doses", "leave out the dose, or name their column as `dose` and fit again"
            )
        if dose is not None and not 0 <= dose < np.inf:
            raise LatentmapError(f"the dose {dose:g} is impossible", "give the dose itself, not its logarithm")
        if domain is not None and (domain := str(domain)) not in study.domains:
            if len(study.domains) == 1:
                raise LatentmapError("this study has only one domain", "leave out the domain")
            raise unknown("domain", domain, study.domains)
        known = set(known_names(study))
        written = [part for name in names for part in (name not in known and parts_of(name, known)) or (name,)]
        runs = [_runs(study, name) for name in written]
        if domain is None:
            domain = _only_domain(study, names, runs)
        return cls(
            tuple(names), [next((one for one in own if one.domain == domain), own[0]) for own in runs], dose, domain
        )


def known_names(study: Study) -> list[str]:
    """All that may be combined."""
    conditions = (dataset.condition for dataset in study.datasets.values())
    return list(dict.fromkeys([*study.datasets, *conditions, *(x for own in study.conditions.values() for x in own)]))


def predict(parts: Parts, forecaster: Forecaster | None, request: Request, features: pd.Index) -> Prediction:
    """For a model of tables. Without a `forecaster`, nothing is known of the replicates."""
    study = parts.study
    is_screen = study.drafted or study.unit or study.dose or study.differences
    stacked_changes(parts.whole_study, request.datasets, request.domain)  # refuses what cannot be combined
    is_blocked = any(_blocking(parts.whole_study, one, request.domain) for one in request.datasets)
    if request.dose is not None or is_blocked:
        summary_of(parts)
    if forecaster and _are_measured(forecaster, request) and (is_screen or is_blocked):
        return _from_changes(parts, forecaster, request, features)
    if is_blocked:
        cause = f"the effect does not carry over to {request.domain}, and the fit has no measured change to go by"
        raise LatentmapError(cause, "fit again with a reference in that domain, and rows for each of these datasets")
    return _from_mechanisms(parts, forecaster, request, features)


def _runs(study: Study, name: str) -> list[Dataset]:
    if name in study.datasets:
        return [study.datasets[name]]
    if name not in known_names(study):
        raise unknown("condition" if study.data else "dataset", name, known_names(study))
    return [dataset for dataset in study.datasets.values() if dataset.condition == study.condition_of(name)]


def _only_domain(study: Study, names: Sequence[str], runs: list[list[Dataset]]) -> str:
    fixed = list(dict.fromkeys(own[0].domain for own in runs if len(own) == 1))
    if len({frozenset(study.domains[domain].shifts) for domain in fixed}) > 1:
        cause = f"these datasets are from the different domains {listed(map(repr, fixed))}"
        raise LatentmapError(cause, "combine datasets of one domain, or name the domain to predict with --domain")
    if not fixed:
        fix = f"name one with --domain: {listed(map(repr, study.domains), most=12)}"
        raise LatentmapError(f"{listed(map(repr, names))} can be predicted in several domains", fix)
    return fixed[0]


def _blocking(study: Study, dataset: Dataset, domain: str) -> bool:
    """A soft intervention changes its target's mechanism, so it need not do the same where that one differs."""
    soft = {change.latent for change in dataset.interventions if change.kind == "soft"}
    return bool(transport.differing(study, dataset.domain, domain) & soft)


def _treated(forecaster: Forecaster, request: Request) -> list[Dataset]:
    controls = {forecaster.study.datasets[name].condition for name in forecaster.study.references}
    return [one for one in request.datasets if one.condition not in controls]


def _are_measured(forecaster: Forecaster, request: Request) -> bool:
    has_baseline = domain_in_design(forecaster.study, request.domain) in forecaster.changes.features.domains
    return has_baseline and all(forecaster.runs(one.condition) for one in _treated(forecaster, request))


def _from_changes(parts: Parts, forecaster: Forecaster, request: Request, features: pd.Index) -> Prediction:
    domain, treated = domain_in_design(parts.study, request.domain), _treated(forecaster, request)
    conditions = list(dict.fromkeys(one.condition for one in treated))
    found, width = forecaster.forecast(conditions, request.dose, domain), len(features)
    singles = dict.fromkeys(part for name in conditions for part in forecaster.parts.get(name, (name,)))
    additive = sum((forecaster.forecast([name], request.dose, domain).change for name in singles), 0 * found.change)
    if found.is_sum and len(treated) > 1 and (parts.study.graph.directed or any(one.hard for one in treated)):
        together, *alone = (_modelled(parts, own, request.domain) for own in (treated, *([one] for one in treated)))
        beyond = together - sum(alone) + (len(alone) - 1) * _modelled(parts, [], request.domain)
        why = "What the study's edges and hard interventions make of them together was added."
        found = replace(found, change=found.change + np.nan_to_num(beyond), reasons=(*found.reasons, why))
    baseline = forecaster.changes.features.baselines[forecaster.changes.features.domains.index(domain)]
    values = pd.DataFrame({"additive": _in_own_units(parts, baseline + additive[:width])}, features)
    return _prediction(parts, forecaster, request, found, baseline, values)


def _from_mechanisms(parts: Parts, forecaster: Forecaster | None, request: Request, features: pd.Index) -> Prediction:
    study, width = parts.whole_study, len(features)
    values = pd.DataFrame({"predicted": generating.predicted(parts, request.datasets, request.domain)}, features)
    with suppress(LatentmapError):  # a study need not have a dataset without interventions
        values["reference"] = generating.predicted(parts, [], request.domain)
        values["additive"] = generating.additive_guess(parts, request.datasets, request.domain)
    basis, reason = _basis_in_the_model(parts, request)
    if forecaster is None or "reference" not in values:
        unchecked = "The fit kept no measured changes, so there are no intervals, and the model is not checked."
        changes = (values["predicted"] - values.get("reference", values["predicted"])) / generating.feature_spreads(
            parts
        )
        order = np.argsort(-changes.abs().fillna(0).to_numpy(), kind="stable")
        return Prediction(request.names, values.iloc[order], basis, (reason, unchecked), _order=order)

    changes, reference = forecaster.changes, _modelled(parts, [], request.domain)
    change = np.nan_to_num(_modelled(parts, request.datasets, request.domain) - reference)
    variances = np.zeros(len(change))
    given_back, additive = [], _on_scale(parts, values.get("additive", values["predicted"]).to_numpy())
    for dataset in _sources(parts.study, request):
        arms = changes.arms.series.get((dataset.condition, domain_in_design(study, dataset.domain)))
        if arms is None or changes.summary.baseline == "mean":
            continue
        measured, errors = changes.measured(int(arms[-1]))
        modelled = _modelled(parts, [dataset], dataset.domain) - _modelled(parts, [], dataset.domain)
        missed = np.where(np.isnan(modelled), 0, measured - modelled)
        misfit, noise, size = ((changes.standard(x) ** 2).sum() for x in (missed, errors, measured))
        worst, share = np.abs(changes.standard(missed)).argmax(), 1 - max(misfit - noise, 0) / max(size, noise, 1e-30)
        is_poor = bool(share < 1 - _POOR and misfit > _BEYOND_NOISE * noise)
        figures = str(features[worst]), float(measured[worst]), float(modelled[worst])
        given_back.append(GivenBack(dataset.name, float(max(share, 0)), is_poor, *figures))
        change, additive = (
            change + np.where(np.isnan(modelled), measured, is_poor * missed),
            additive + is_poor * missed[:width],
        )
        variances += errors**2 + (missed**2 - errors**2).clip(0) * (basis != "observed" or not is_poor)
    half_widths = (
        forecaster.quantile * np.sqrt(variances) if given_back or not change[:width].any() else np.nan * variances
    )
    found = Forecast(change, half_widths, basis, (reason,))
    values = pd.DataFrame({"additive": _in_own_units(parts, additive)} if "additive" in values else {}, features)
    return replace(
        _prediction(parts, forecaster, request, found, reference[:width], values), given_back=tuple(given_back)
    )


def _sources(study: Study, request: Request) -> list[Dataset]:
    """The datasets with rows from which the requested interventions were learned."""
    run, found = sorted(study.datasets.values(), key=lambda one: len(one.interventions)), []
    for dataset in request.datasets:
        givers = [next(one for one in run if change in one.interventions) for change in dataset.interventions]
        found += [dataset] if dataset.name in study.datasets else givers
    return list({one.name: one for one in found}.values())


def _basis_in_the_model(parts: Parts, request: Request) -> tuple[str, str]:
    study = parts.whole_study
    [(_, changes), *stacked] = stacked_changes(study, request.datasets, request.domain)
    same = [name for name, one in parts.study.datasets.items() if study.changes(name) == changes and not stacked]
    if any(study.datasets[name].domain == request.domain for name in same):
        return "observed", "This was run, and the values are the model's for it."
    wanted = {change for one in request.datasets for change in one.interventions}
    sources = list(
        dict.fromkeys(one.domain for one in parts.study.datasets.values() if set(one.interventions) == wanted)
    )
    if wanted and sources and not stacked:
        targets = listed(study.graph.in_order({change.latent for change in wanted}))
        return "transported", (
            f"{transport.differences_in_words(study, sources, request.domain)} What the intervention does to "
            f"{targets} was learned in {listed(sources)}, and all other mechanisms are known for {request.domain}."
        )
    how = "Shifts of one latent are added. " * bool(stacked)
    return "extrapolated", f"This was not run. {how}The model puts together mechanisms that it learned one by one."


def _modelled(parts: Parts, datasets: Sequence[Dataset], domain: str) -> Array:
    """The model's features on the summary's scale; and its factors in their units, or NaN where they have none."""
    features, latents = generating.predicted_with_latents(parts, datasets, domain)
    units = parts.summary.factors.units if parts.summary else np.zeros(0)
    return np.asarray(np.r_[_on_scale(parts, features), parts.in_users_units(latents)[: len(units)] / units])


def _on_scale(parts: Parts, values: Array) -> Array:
    return np.asarray(np.log1p(values)) if parts.counts else values


def _in_own_units(parts: Parts, values: Array) -> Array:
    return np.asarray(np.expm1(values).clip(0)) if parts.counts else values


def _prediction(
    parts: Parts, forecaster: Forecaster, request: Request, found: Forecast, baseline: Array, values: pd.DataFrame
) -> Prediction:
    limits = np.array([found.change, found.change - found.half_widths, found.change + found.half_widths])
    of_features, of_factors = np.split(limits, [len(baseline)], axis=1)
    reference, levels = _in_own_units(parts, baseline), _in_own_units(parts, baseline + of_features)
    changes = dict(zip(("change", "low", "high"), levels - reference, strict=True))
    values = values.assign(predicted=levels[0], reference=reference, **changes)
    names = pd.Index(forecaster.changes.summary.factors.names, name="factor")
    factors = pd.DataFrame(of_factors.T, names, ["effect", "low", "high"])
    order = np.argsort(-np.abs(forecaster.changes.standard(found.change)), kind="stable")
    evidence = found.basis, found.reasons, factors, found.trials, found.weights
    return Prediction(request.names, values.iloc[order], *evidence, _order=order)
