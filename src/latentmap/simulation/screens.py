"""A simulated screen as one table, with its truth: wells or donors, plates, doses, domains and pairs.

All sizes are in standard deviations of a control row, within its plate, donor and domain. The rows are drawn with
independent coordinates of that size, and then stretched along a few directions, so that the features are correlated.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentmap import files, outputs
from latentmap.errors import LatentmapError
from latentmap.stats.matrices import Array

CONTROL = "control"
_NUISANCE_DIRECTIONS = 3
_STRETCH = 2.0
_ARM = ["condition", "domain", "dose"]
_EXAMPLE_OPTIONS = "--by compound --control DMSO --unit well --dose dose --domain cell_line --covariate plate"


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedScreen:
    """A screen and what made it. An arm is a condition in a domain at a dose.

    Attributes:
        table: The columns `condition` and `unit`; `plate`, `dose` and `domain` where the screen has them; the features.
        directions: A row a factor: each feature's change for an effect of one.
        effects: The true mean `effect` for each `condition`, `domain`, `dose` and `factor`, zeros included. The dose
            is NaN in a screen without doses.
        changes: The true mean change of each feature, indexed by arm, with remainders and interactions.
        targets: Each condition's factors: none for an idle one, and its parts' for a pair.
        half_doses: The dose at which each single condition that acts has half of its largest effect.
        responded: Whether each row of the table was moved by its condition.
    """

    table: pd.DataFrame
    directions: pd.DataFrame
    effects: pd.DataFrame
    changes: pd.DataFrame
    targets: Mapping[str, tuple[str, ...]]
    half_doses: Mapping[str, float]
    responded: Array

    @property
    def features(self) -> list[str]:
        return list(self.directions.columns)

    @property
    def keywords(self) -> dict[str, Any]:
        """What `discover` is to be told of the table."""
        named = {column: column for column in ("unit", "dose", "domain") if column in self.table}
        return {"by": "condition", "control": CONTROL, **named, "covariates": ["plate"] * ("plate" in self.table)}

    def save(self, folder: files.PathLike) -> Path:
        """Write the table, and the study that a faultless draft would be. Returns the study's path."""
        told, factors = self.keywords, list(self.directions.index)
        domains = list(self.effects["domain"].unique())
        moved = self.effects[self.effects["effect"] != 0].groupby(["condition", "domain"])["factor"].agg(set)
        content: dict[str, Any] = {key: told[key] for key in ("unit", "dose", "covariates", "control") if told.get(key)}
        content |= {"graph": "; ".join(factors), "assume": {"mixing": "linear"}, "drafted": True, "datasets": {}}
        content["data"] = {"file": "screen.parquet"} | {key: told[key] for key in ("by", "domain") if key in told}
        if "domain" in told:
            content["domains"] = {domain: {"shifts": factors} if domain != domains[0] else {} for domain in domains}
        for domain, condition in product(domains, [CONTROL, *self.targets]):
            hit = [factor for factor in self.targets.get(condition, ()) if factor in moved.get((condition, domain), ())]
            entry = {"soft": hit} if hit else {}
            if "domain" in told:
                content["datasets"][f"{condition} in {domain}"] = {"condition": condition, "domain": domain, **entry}
            else:
                content["datasets"][condition] = entry
        path = Path(folder) / "study.yaml"
        files.write_bytes(path.with_name("screen.parquet"), self.table.to_parquet())
        files.write_text(path, files.json_text(content))
        return path


def simulate_screen(
    conditions: int = 9,
    factors: int = 3,
    features: int = 30,
    *,
    idle: int = 2,
    pairs: int = 0,
    units: int = 3,
    control_units: int = 12,
    rows: int = 1,
    crossed: bool = False,
    plates: int = 1,
    doses: Sequence[float] = (),
    domains: int = 1,
    effect: float = 6.0,
    opposed: float = 0.0,
    overlap: float = 0.0,
    remainder: float = 0.0,
    interaction: float = 0.0,
    responders: float = 1.0,
    replicate_sd: float = 0.3,
    batch_sd: float = 1.0,
    unequal: float = 0.0,
    seed: int = 0,
) -> SimulatedScreen:
    """Draw a screen. The conditions drug1, drug2, … hit the factors F1, F2, … in turn; idle1, … do nothing.

    Args:
        conditions: How many single conditions act.
        factors: How many factors they share.
        features: The columns x1, x2, … There must be more of them than factors.
        idle: Further conditions, with no effect.
        pairs: Further conditions such as drug1+drug2, whose changes are the sum of their parts'.
        units: The wells of each arm, or the donors.
        control_units: The control's wells in each domain. With donors, the control has one replicate in each.
        rows: The rows of each arm in each of its units.
        crossed: The units are donors, who each give rows to every arm, and not wells, which belong to one.
        plates: Each arm's units are dealt out to this many plates.
        doses: Each condition is run at each, and its effect is in proportion to dose / (dose + its half dose). The
            control's dose is 0.
        domains: How many, named A, B, … In the second, no condition moves F1; in the third, none moves F2; and so on.
        effect: The typical shift of a row that responds, at a saturating dose. Each condition has 0.7 to 1.3 of it.
        opposed: The chance that a condition lowers its factor.
        overlap: The cosine between any two factors' directions, once the rows are whitened.
        remainder: The length of each condition's change off its factor, as a share of its effect.
        interaction: The length of what a pair leaves over the sum of its parts, as a share of that sum's.
        responders: The chance that a treated row responds. The others look like controls.
        replicate_sd: The offset that an arm's rows in one unit share, as a share of the spread among those rows.
        batch_sd: The offsets of plates, donors and domains.
        unequal: The standard deviation of the logarithm of each treated condition's spread.
        seed: The same seed gives the same screen.

    >>> screen = simulate_screen(conditions=4, factors=2, idle=1, doses=(1, 10))
    >>> screen.table.shape, screen.targets["drug3"], screen.targets["idle1"]
    ((42, 33), ('F1',), ())
    """
    random = np.random.default_rng(seed)
    factor_names, feature_names = _numbered("F", factors), _numbered("x", features)
    axes = _axes(factors, features, random)
    directions = np.sqrt(1 - overlap) * axes[:factors] + np.sqrt(overlap) * axes[factors]

    def stretched(values: Array) -> Array:
        return np.asarray(values + (_STRETCH - 1) * (values @ axes.T) @ axes)

    def off_the_factors(count: int) -> Array:
        drawn = random.normal(size=(count, features))
        drawn -= (drawn @ axes[:factors].T) @ axes[:factors]
        return np.asarray(drawn / np.linalg.norm(drawn, axis=1, keepdims=True))

    singles, hit = _numbered("drug", conditions), np.arange(conditions) % factors
    sizes = effect * random.uniform(0.7, 1.3, conditions) * np.where(random.random(conditions) < opposed, -1, 1)
    half_doses = np.exp(np.quantile(np.log(doses or [1]), random.uniform(0.2, 0.6, conditions)))
    parts = _parts(singles, idle, pairs, random)
    domain_names = [chr(ord("A") + number) for number in range(domains)]
    controls = [(CONTROL, domain, 0.0 if doses else np.nan) for domain in domain_names]
    arms = pd.DataFrame([*controls, *product(parts, domain_names, doses or [np.nan])], columns=_ARM)
    condition, domain = pd.factorize(arms["condition"])[0], pd.factorize(arms["domain"])[0]

    strengths = np.zeros((len(arms), conditions))  # of each single condition in each arm
    for arm, (name, dose) in enumerate(zip(arms["condition"], arms["dose"], strict=True)):
        for part in parts.get(name, ()):
            is_silent = domain[arm] > 0 and hit[part] == (domain[arm] - 1) % factors
            strengths[arm, part] = 0 if is_silent else sizes[part] * (dose / (dose + half_doses[part]) if doses else 1)
    effects = strengths @ np.eye(factors)[hit]
    shifts = effects @ directions + remainder * strengths @ off_the_factors(conditions)
    summed = np.linalg.norm(shifts, axis=1) * (np.count_nonzero(strengths, axis=1) > 1)
    shifts += interaction * summed[:, None] * off_the_factors(len(parts) + 1)[condition]

    replicates = np.where((condition == 0) & (not crossed), control_units, units)
    arm_of = np.repeat(np.arange(len(arms)), replicates * rows)
    replicate_of = np.repeat(np.arange(replicates.sum()), rows)
    place_of = np.repeat(np.concatenate([np.arange(count) for count in replicates]), rows)
    spreads = np.exp(unequal * np.r_[0, random.normal(size=len(parts))]) / np.hypot(1, replicate_sd)
    values = random.normal(size=(len(arm_of), features))
    values += replicate_sd * random.normal(size=(replicates.sum(), features))[replicate_of]
    values *= spreads[condition[arm_of], None]
    responded = shifts.any(axis=1)[arm_of] & (random.random(len(arm_of)) < responders)
    values += responded[:, None] * shifts[arm_of]
    for batch in (place_of % plates, place_of * crossed, domain[arm_of]):
        values += batch_sd * random.normal(size=(batch.max() + 1, features))[batch]

    labels = arms.iloc[arm_of].reset_index(drop=True)
    unit_names = _numbered("donor", units) if crossed else _numbered("well", replicates.sum())
    labels["unit"] = np.array(unit_names)[place_of if crossed else replicate_of]
    labels["plate"] = np.array(_numbered("plate", plates))[place_of % plates]
    used = {"condition": True, "unit": True, "plate": plates > 1, "dose": bool(doses), "domain": domains > 1}
    treated = pd.MultiIndex.from_frame(arms[domains:])
    tidy = arms[domains:].merge(pd.DataFrame({"factor": factor_names}), how="cross")
    return SimulatedScreen(
        table=labels[[column for column in used if used[column]]].join(
            pd.DataFrame(stretched(values), columns=feature_names)
        ),
        directions=pd.DataFrame(stretched(directions), factor_names, feature_names),
        effects=tidy.assign(effect=responders * effects[domains:].ravel()),
        changes=pd.DataFrame(responders * stretched(shifts[domains:]), treated, feature_names),
        targets={name: tuple(dict.fromkeys(factor_names[hit[part]] for part in own)) for name, own in parts.items()},
        half_doses=dict(zip(singles, half_doses.tolist(), strict=True)) if doses else {},
        responded=responded,
    )


def write_example(out: files.PathLike, *, seed: int = 0, force: bool = False) -> tuple[Path, list[str]]:
    """Write a small drug screen as `out`/wells.csv. Returns its path, and the options that `discover` needs for it."""
    path = outputs.require_folder(out, force=force, writes=["wells.csv"]) / "wells.csv"
    if seed < 0:
        raise LatentmapError("the seed is negative", "give a seed of 0 or more")
    screen = simulate_screen(
        features=24, units=4, control_units=24, plates=2, doses=(0.1, 1, 10, 100), domains=2, effect=8, seed=seed
    )
    table = screen.table.rename(columns={"condition": "compound", "unit": "well", "domain": "cell_line"})
    table["compound"] = table["compound"].replace(CONTROL, "DMSO")
    files.write_text(path, table.round(3).to_csv(index=False, lineterminator="\n"))
    return path, _EXAMPLE_OPTIONS.split()


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{number}" for number in range(1, count + 1)]


def _axes(factors: int, features: int, random: np.random.Generator) -> Array:
    """Orthonormal rows: one for each factor, which leans on features of its own, and a few for shared noise."""
    drawn = random.normal(size=(features, min(factors + _NUISANCE_DIRECTIONS, features)))
    drawn[:, :factors] *= 0.3 / np.sqrt(factors)
    own = np.arange(max(factors, features * 3 // 4))
    drawn[own, own % factors] += random.uniform(0.5, 1.5, len(own)) * random.choice([1, 1, -1], len(own))
    return np.asarray(np.linalg.qr(drawn)[0].T)


def _parts(singles: Sequence[str], idle: int, pairs: int, random: np.random.Generator) -> dict[str, tuple[int, ...]]:
    """The single conditions that make up each treated one, by their numbers."""
    possible = list(combinations(range(len(singles)), 2)) if pairs else []
    chosen = sorted(possible[index] for index in random.choice(len(possible), pairs, replace=False))
    made_of = [*((number,) for number in range(len(singles))), *chosen]
    return {"+".join(singles[part] for part in own): own for own in made_of} | dict.fromkeys(
        _numbered("idle", idle), ()
    )
