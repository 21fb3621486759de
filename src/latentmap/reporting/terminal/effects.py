"""Effects, predictions and suggestions as text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import isnan
from typing import TYPE_CHECKING, Any

from latentmap.errors import counted, listed
from latentmap.reporting.text import table, visible, wrapped

if TYPE_CHECKING:
    import pandas as pd

    from latentmap.effects.forecasts.guesses import Trial
    from latentmap.learning.exporting.effects import Findings
    from latentmap.learning.predicting import Prediction

_SHOWN, _FACTORS_SHOWN, _EFFECTS_SHOWN = 10, 5, 25
_TITLES = {"reference": "no intervention", "additive": "additive guess", "predicted": "predicted"}
_EVIDENCE = {
    "units": "The 95% intervals rest on the units.",
    "rows": "The 95% intervals take the rows as independent. If rows share wells or donors, name these as the `unit`.",
    "none": "There are no replicates, so there are no intervals, and each "
    "feature's spread between the conditions stands in for a control row's.",
}


def _findings(found: Findings) -> Iterator[str]:
    yield wrapped(f"Effects are in standard deviations of a control row. {_EVIDENCE[found.evidence]}")
    if found.effects.empty:
        yield "No effect is significant, at a false discovery rate of 5%."
    yield _section("Each condition's largest effect:", found.effects, _effect, _EFFECTS_SHOWN)
    yield _section("Half-effect doses, where the doses reach them:", found.doses, _half_dose)
    yield _section("Effects that differ between domains:", found.domains, _against("elsewhere", "elsewhere"))
    yield _section("Combinations that are not the sum of their parts:", found.pairs, _against("parts", "summed"))
    yield _section("The share of rows that responded, where it can be told:", found.responders, _share)


def _section(title: str, rows: pd.DataFrame, cells: Callable[[Any], list[str]], most: int = _SHOWN) -> str:
    if rows.empty:
        return ""
    more = f"\n  and {len(rows) - most:,} more" if len(rows) > most else ""
    return f"{wrapped(title)}\n{table([[_arm(row), *cells(row)] for row in rows.head(most).itertuples()])}{more}"


def _arm(row: Any) -> str:
    dose = getattr(row, "dose", float("nan"))
    return str(row.condition + ("" if isnan(dose) else f" at {dose:g}") + (f" in {row.domain}" if row.domain else ""))


def _between(low: float, high: float, number: Callable[[float], str] = "{:+.2f}".format) -> str:
    return "" if isnan(low) else f"({number(low)} to {number(high)})"


def _effect(row: Any) -> list[str]:
    return [row.factor, f"{row.effect:+.2f}", _between(row.low, row.high)]


def _half_dose(row: Any) -> list[str]:
    return [row.factor, f"{row.half_dose:.3g}", _between(row.low, row.high, "{:.3g}".format)]


def _against(column: str, word: str) -> Callable[[Any], list[str]]:
    def cells(row: Any) -> list[str]:
        both = f"{row.effect:+.2f}, {word} {getattr(row, column):+.2f}"
        return [row.factor, both, f"difference {row.difference:+.2f}", _between(row.low, row.high)]

    return cells


def _share(row: Any) -> list[str]:
    return [f"{row.share:.0%}", _between(row.low, row.high, "{:.0%}".format)]


def _prediction(prediction: Prediction) -> Iterator[str]:
    values, together = prediction.values.head(_SHOWN), listed(prediction.datasets)
    if values.empty:
        return
    if "reference" in values and values["predicted"].equals(values["reference"]):
        yield wrapped(f"No feature changes under {together}.")
        return
    yield wrapped(" ".join([f"Basis: {prediction.basis}.", *prediction.reasons]))
    which = "the features that change most for their own spread" if "reference" in values else "the first features"
    yield wrapped(f"Expected values under {together}, for {which}:")
    columns = [column for column in _TITLES if column in values]
    rows = [["feature", *(_TITLES[column] for column in columns), "change, with 95% interval" * ("change" in values)]]
    for feature, row in values.iterrows():
        change = f"{_number(row['change'])} {_between(row['low'], row['high'], _number)}" if "change" in row else ""
        rows.append([str(feature), *(_number(row[column]) for column in columns), change])
    yield table(rows)
    if not prediction.factors.empty:
        factors = prediction.factors.sort_values("effect", key=abs, ascending=False).head(_FACTORS_SHOWN)
        lines = table([_effect(row) for row in factors.reset_index().itertuples()])
        yield f"Effects on the factors, in standard deviations of a control row:\n{lines}"
    if "additive" not in values:
        yield wrapped(
            "There is no additive guess: the fit cannot tell what each of these does alone, or what none does."
        )
    if prediction.given_back:
        shares = listed(f"{one.share:.0%} of {one.dataset}" for one in prediction.given_back)
        yield wrapped(f"Of the measured changes that this is built from, the model gives back {shares}.")
    yield from map(_trial, prediction.trials)


def _trial(trial: Trial) -> str:
    if trial.error is None or trial.baseline_error is None:
        return wrapped(f"The study has no {trial.kind} to hold out, so neither this nor its intervals were tested.")
    return wrapped(
        f"On {counted(trial.cases, 'case')} of the study's own {trial.kind}, each held out in turn, the squared error "
        f"was {trial.error:.0%} of the change. For {trial.baseline} it was {trial.baseline_error:.0%}"
        + (", so that is what is given here." if trial.gives_baseline else ".")
    )


def suggestions(found: pd.DataFrame, factor: str | None) -> str:
    """What `suggest` prints."""
    if found.empty:
        return "Nothing is left to suggest: the conditions that act were run in every pair and domain."
    order = "how uncertain they are" if factor is None else f"their expected effect on {factor}"
    title = (
        f"Not run yet, by {order}. The uncertainty is half the width of a typical feature's 95% interval, in its "
        "standard deviations."
    )
    return visible(
        _section(title, found, lambda row: [f"uncertainty {row.uncertainty:.2f}", *_effect(row)], len(found))
    )


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


WRITERS = {"Findings": _findings, "Prediction": _prediction}
