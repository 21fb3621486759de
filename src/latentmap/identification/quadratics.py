"""The log factors of one random linear-Gaussian model, exactly, modulo the prime.

Random numbers for each derivative would miss the ties between a factor, its marginals and its
conditional means. A real model has them all.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product

from latentmap.identification.bits import members
from latentmap.identification.equations import Equations
from latentmap.identification.evidence import Evidence
from latentmap.identification.ranks import PRIME, Generic, Row, solved, subtract, weighted_sum
from latentmap.study import Mechanism

ONE = -1
"""The coordinate that is always 1, which carries the linear terms."""

Form = dict[int, Row[int]]
"""A quadratic function, as the rows of its symmetric matrix. Its gradient at x is Σ x[i] · form[i]."""


class Quadratics:
    """`unchanged` are the kinds of parameter that soft interventions and shifts leave alone."""

    def __init__(self, evidence: Evidence, unchanged: Collection[str] = ()) -> None:
        dims = {latent: span.bit_count() for latent, span in evidence.span.items()}
        self._equations = Equations(evidence.study, unchanged, dims)
        self._value = Generic()
        self._known: dict[Mechanism, list[tuple[Row[int], int, Row[int]]]] = {}

    def factor(self, mechanisms: Iterable[Mechanism], hidden: int = 0) -> Form:
        """The joint law of these mechanisms' latents given their parents, with the `hidden` ones integrated out."""
        residuals, noise = self._residuals(mechanisms)
        form: Form = {}
        for residual, weighted in zip(residuals, solved(noise, residuals), strict=True):
            for i, x in residual.items():
                subtract(form.setdefault(i, {}), -x, weighted)
        return substituted(form, conditional_means(form, hidden)) if hidden else form

    def gradient(self, form: Form) -> Row[int]:
        """At one random point, which is the same for all forms."""
        return _without_one(weighted_sum({i: self._at_point(i) for i in form}, form))

    def factor_gradient(self, mechanisms: Iterable[Mechanism]) -> Row[int]:
        """The gradient of `factor`, found without the cost of the whole form."""
        residuals, noise = self._residuals(mechanisms)
        values = [{ONE: sum(x * self._at_point(i) for i, x in residual.items()) % PRIME} for residual in residuals]
        pulls = {number: row.get(ONE, 0) for number, row in enumerate(solved(noise, values))}
        return _without_one(weighted_sum(pulls, dict(enumerate(residuals))))

    def _at_point(self, coordinate: int) -> int:
        return 1 if coordinate == ONE else self._value["point", coordinate]

    def _residuals(self, mechanisms: Iterable[Mechanism]) -> tuple[list[Row[int]], list[list[int]]]:
        """Each coordinate's noise as a linear function, and the noises' covariance."""
        model = [each for mechanism in mechanisms for each in self._linear(mechanism)]
        noise = [[0] * len(model) for _ in model]
        loaded: dict[int, list[tuple[int, int]]] = {}
        for i, (_, variance, loadings) in enumerate(model):
            noise[i][i] = variance
            for confounder, loading in loadings.items():
                loaded.setdefault(confounder, []).append((i, loading))
        for ends in loaded.values():
            for (i, one), (j, other) in product(ends, ends):
                noise[i][j] += one * other
        return [residual for residual, _, _ in model], noise

    def _linear(self, mechanism: Mechanism) -> list[tuple[Row[int], int, Row[int]]]:
        """For each coordinate: its residual, its own variance, and its loading on each confounder."""
        if mechanism not in self._known:
            value = self._value
            self._known[mechanism] = [
                (
                    {e.target: 1, ONE: PRIME - value[e.parameter("mean")]}
                    | {p: PRIME - value[e.parameter("weight", p)] for p in e.causes},
                    value[e.parameter("variance")],
                    {u: value[e.parameter("loading", u)] for u in e.confounders},
                )
                for e in self._equations.of(mechanism)
            ]
        return self._known[mechanism]


def _without_one(row: Row[int]) -> Row[int]:
    row.pop(ONE, None)
    return row


def combined(terms: Iterable[tuple[int, Form]]) -> Form:
    """The sum of these forms, each with its weight."""
    total: Form = {}
    for weight, form in terms:
        for i, row in form.items():
            subtract(total.setdefault(i, {}), -weight, row)
    return total


def conditional_means(log_density: Form, hidden: int) -> dict[int, Row[int]]:
    """The mean of each `hidden` coordinate, as a linear function of the other coordinates."""
    unknown = members(hidden)
    rows: Sequence[Row[int]] = [log_density[i] for i in unknown]
    given = [{j: PRIME - x for j, x in row.items() if j == ONE or not hidden >> j & 1} for row in rows]
    return dict(zip(unknown, solved([[row.get(j, 0) for j in unknown] for row in rows], given), strict=True))


def substituted(form: Form, functions: Mapping[int, Row[int]]) -> Form:
    """The form with these linear functions in place of their coordinates."""
    result: Form = {}
    for i, row in form.items():
        image = {j: x for j, x in row.items() if j not in functions}
        for j in row.keys() & functions.keys():
            subtract(image, -row[j], functions[j])
        if image:
            for j, x in functions.get(i, {i: 1}).items():
                subtract(result.setdefault(j, {}), -x, image)
    return result
