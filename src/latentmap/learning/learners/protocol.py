"""What a learner is given, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

from latentmap.data.rows import Array
from latentmap.learning.parts import Fit
from latentmap.learning.priors.prior import Prior
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.rows import TrainingRows
from latentmap.study import Study


@dataclass(frozen=True, eq=False)
class Problem:
    """`rows` give the encoder's numbers. `prior` is "auto", "linear" or "neural". No true latent is in here."""

    study: Study
    rows: TrainingRows
    trainer: Trainer
    effort: float = 1
    prior: str = "auto"
    is_embedding: bool = False

    @property
    def length(self) -> float:
        """Scales training by gradient steps."""
        return self.rows.training_length(self.effort)


@dataclass(frozen=True, eq=False)
class Learned:
    """`description` says in words what was fitted. `tried` and `curves` go into the model's record.

    `units` are the latents' mean and spread, where the learner has them at hand. The other fields are those of `Parts`.
    """

    fit: Fit
    mechanisms: Prior
    description: str
    second: Fit | None = None
    free: Fit | None = None
    units: tuple[Array, Array] | None = None
    tried: tuple[dict[str, Any], ...] = ()
    curves: tuple[dict[str, Any], ...] = ()


class Learner(Protocol):
    def fit(self, problem: Problem) -> Learned:
        """All processes call this together, and each gets the same result."""
