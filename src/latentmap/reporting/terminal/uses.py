"""Loadings and predictions as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from latentmap.errors import listed
from latentmap.reporting.text import one_line, table, width, wrapped

if TYPE_CHECKING:
    from latentmap.learning.exporting.loadings import TopFeatures
    from latentmap.learning.exporting.prediction import Prediction

_FEATURES_SHOWN = 10
_TITLES = {"reference": "no intervention", "additive": "additive guess", "predicted": "predicted"}


def _top_features(found: TopFeatures) -> Iterator[str]:
    if not found.by_column:
        return
    yield wrapped(
        "The features that one unit of each latent moves most, in their own standard deviations. "
        "A latent's sign is arbitrary."
    )
    named = {column: loadings for column, loadings in found.by_column.items() if column not in found.nuisance}
    room, lines = max(width(one_line(column)) for column in named), []
    for column, loadings in named.items():
        name = one_line(column)
        entries = ", ".join(f"{loading.feature} ({loading.relative:+.2f})" for loading in loadings)
        lines.append(wrapped(entries, f"  {name}{' ' * (room - width(name))}  "))
    yield "\n".join(lines)
    if found.nuisance:
        yield wrapped(f"Only in the file, since no latent of the study stands for them: {listed(found.nuisance, 3)}.")


def _prediction(prediction: Prediction) -> Iterator[str]:
    values, together = prediction.values.head(_FEATURES_SHOWN), listed(prediction.datasets)
    if values.empty:
        return
    if "reference" in values and values["predicted"].equals(values["reference"]):
        yield wrapped(f"No feature changes: the study gives {together} no intervention.")
        return
    which = "the features that change most for their own spread" if "reference" in values else "the first features"
    yield wrapped(f"Expected values under {together}, for {which}:")
    columns = [column for column in _TITLES if column in values]
    rows = [[str(feature), *(_number(row[column]) for column in columns)] for feature, row in values.iterrows()]
    yield table([["feature", *(_TITLES[column] for column in columns)], *rows])
    if "additive" not in values:
        yield wrapped(
            "There is no additive guess: the fit cannot tell what each of these does alone, or what none does."
        )


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


WRITERS = {"Prediction": _prediction, "TopFeatures": _top_features}
