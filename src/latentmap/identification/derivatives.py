"""The derivatives of the log factors at one point: generic ones, or those of a special model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from latentmap.identification.evidence import Evidence
from latentmap.identification.quadratics import Form, Quadratics
from latentmap.identification.ranks import Generic, Row
from latentmap.identification.special_cases import Caveat

Term = tuple[int, int]
"""(q, q) is the square of q; (k, r) with k < r a cross term; (-1, q) the second derivative of q̂."""


class Derivatives(Protocol):
    """The rules speak of the learned model. It has the true model's ranks, but need not be special where that is.

    So unless the derivatives `are_generic`, unknowns count as forced only by contrasts that have full rank on them
    and involve no other unknown.
    """

    are_generic: bool

    def gradient(self, factor: int) -> Row[int]: ...

    def coefficients(self, factor: int, terms: Iterable[Term]) -> Row[Term]:
        """Of these unknowns, in the factor's mixed second derivative."""


class GenericDerivatives:
    are_generic = True

    def __init__(self, evidence: Evidence) -> None:
        self._scopes, self._value = evidence.scope_members, Generic()
        self._gradients: dict[int, Row[int]] = {}

    def gradient(self, factor: int) -> Row[int]:
        if factor not in self._gradients:
            self._gradients[factor] = {q: self._value[factor, q] for q in self._scopes[factor]}
        return self._gradients[factor]

    def coefficients(self, factor: int, terms: Iterable[Term]) -> Row[Term]:
        return {term: self._value[factor, term] for term in terms}


class SpecialDerivatives:
    """Those of a random linear-Gaussian model of the `case`."""

    are_generic = False

    def __init__(self, evidence: Evidence, case: Caveat) -> None:
        self._factors, self._model = evidence.factors, Quadratics(evidence, case.unchanged)
        self._gradients: dict[int, Row[int]] = {}
        self._forms: dict[int, Form] = {}

    def gradient(self, factor: int) -> Row[int]:
        if factor not in self._gradients:
            self._gradients[factor] = self._model.factor_gradient(self._factors[factor].mechanisms)
        return self._gradients[factor]

    def coefficients(self, factor: int, terms: Iterable[Term]) -> Row[Term]:
        if factor not in self._forms:
            self._forms[factor] = self._model.factor(self._factors[factor].mechanisms)
        form, gradient = self._forms[factor], self.gradient(factor)
        return {(k, r): (gradient if k < 0 else form[k]).get(r, 0) for k, r in terms}
