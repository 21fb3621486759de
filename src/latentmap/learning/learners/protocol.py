"""What a learner is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from latentmap.learning.encoders.protocol import Encoder
from latentmap.learning.parts import Fit
from latentmap.learning.priors.prior import Prior
from latentmap.learning.training.loop import Trainer
from latentmap.learning.training.preparation import Prepared
from latentmap.learning.training.rows import TrainingRows
from latentmap.learning.training.screens import Screen
from latentmap.stats.matrices import Array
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
    screen: Screen | None = None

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
    @property
    def name(self) -> str:
        """For the model's record. Nothing branches on it: what matters of a fit, its measurement says."""

    def fit(self, problem: Problem) -> Learned:
        """All processes call this together, and each gets the same result."""


class Choice(NamedTuple):
    """`why` is a sentence for the user."""

    learner: Learner
    why: str


class Encoding(NamedTuple):
    """A fitted encoder, and the rows of the fit as its numbers.

    `description` and `why` tell the user how images are read. `choice` is the learner, where the two go together.
    `is_embedding` says that a network made the numbers.
    """

    encoder: Encoder
    rows: TrainingRows
    description: str | None = None
    why: str = ""
    choice: Choice | None = None
    is_embedding: bool = False


FitEncoder = Callable[[Prepared], Encoding]
