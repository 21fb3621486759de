"""What the conditions did: the tables of `Model.effects`, chosen and ordered for reading."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from latentmap.data.designs import domain_in_design
from latentmap.reporting.page.charts import HeatMap, Scale
from latentmap.stats.testing import FALSE_DISCOVERY_RATE
from latentmap.study import Study

POWER = 0.8
ARM = ["condition", "domain", "dose"]
_OF_ARM = [*ARM, "acts", "hidden_by_batch"]
_MOST_ROWS = 3000  # of a table, beyond each condition's main effect
_HEAT_ROWS, _HEAT_COLUMNS = 250, 50
_BLOCK = "block of rows"
_MOST_POINTS = 12  # of one effect
_MOST_GROWTH = 20  # nobody repeats an experiment more often than this


@dataclass(frozen=True, eq=False)
class Conditions:
    """`table` gives one of the tables of `Model.effects` by its name."""

    study: Study
    table: Callable[[str], pd.DataFrame]

    @cached_property
    def effects(self) -> pd.DataFrame:
        """All effects, ranked so that a condition's first row is on its main factor, at its strongest dose."""
        effects = _judged(self.table("effects"), "effect")
        firsts = {
            (dataset.condition, domain_in_design(self.study, dataset.domain), dataset.interventions[0].latent)
            for dataset in self.study.datasets.values()
            if dataset.interventions
        }
        effects["is_first"] = pd.MultiIndex.from_frame(effects[["condition", "domain", "factor"]]).isin(firsts)
        effects["is_shown"] = effects["is_clear"] | (effects["q"].isna() & effects["target"])
        # Among many factors some effect is clear by chance, so only a target's speaks for the whole condition.
        effects = effects.merge(_judged(self.table("conditions"), "size").rename(columns={"is_clear": "acts"})[_OF_ARM])
        effects["acts"] |= effects["is_shown"] & effects["target"]
        order = ["acts", "is_shown", "is_first", "target", "size"]
        ranked = effects.sort_values(order, ascending=False, ignore_index=True)
        return ranked.assign(is_main=~ranked.duplicated(["condition", "domain"]))

    @cached_property
    def mains(self) -> pd.DataFrame:
        """A row for each condition in each domain. Those that act come first, and the strongest first among them."""
        return self.effects[self.effects["is_main"]].sort_values(["acts", "size"], ascending=False)

    @cached_property
    def leads(self) -> pd.DataFrame:
        """A row for each condition, from the domain in which it is strongest."""
        return self.mains.drop_duplicates("condition")

    @property
    def acting(self) -> list[str]:
        return list(self.leads.loc[self.leads["acts"], "condition"])

    @property
    def idle(self) -> list[str]:
        return list(self.leads.loc[~self.leads["acts"], "condition"])

    @property
    def unplaced(self) -> list[str]:
        """Those that act, but clearly move no factor."""
        return list(self.leads.loc[self.leads["acts"] & ~self.leads["is_shown"], "condition"])

    @property
    def like_batches(self) -> list[str]:
        return list(self.mains.loc[self.mains["hidden_by_batch"], "condition"].unique())

    @cached_property
    def outliers(self) -> list[str]:
        """The replicates that were left out of each condition: their names, or else their number."""
        found = self.units[self.units["outlier"]].drop_duplicates([*ARM, "unit"]).groupby("condition")["unit"]
        return [f"{', '.join(map(str, own)) if self.study.unit else len(own)} of {name}" for name, own in found]

    @cached_property
    def replicate(self) -> str:
        """What one is called."""
        return "replicate" if self.study.unit else "row" if self.units["rows"].max() == 1 else _BLOCK

    @cached_property
    def units(self) -> pd.DataFrame:
        return self.table("units")

    @property
    def largest_hidden(self) -> float:
        """The typical idle condition's furthest end of any interval."""
        idle = self.effects[self.effects["condition"].isin(self.idle)]
        return float(idle[["low", "high"]].abs().max(axis=1).groupby(idle["condition"]).max().median())

    @cached_property
    def is_tested(self) -> bool:
        return bool(self.effects["q"].notna().any())

    @cached_property
    def has_doses(self) -> bool:
        return bool(self.effects["dose"].notna().any())

    @cached_property
    def has_domains(self) -> bool:
        return bool(self.effects["domain"].nunique() > 1)

    @cached_property
    def groups(self) -> dict[str, pd.DataFrame]:
        """The `leads` that move their main factor, by that factor. The factor of the strongest comes first."""
        return dict(list(self.leads[self.leads["acts"] & self.leads["is_shown"]].groupby("factor", sort=False)))

    @cached_property
    def alike(self) -> dict[str, list[list[str]]]:
        """For each factor, the conditions that raise it and that lower it as their main one. Large groups lead."""
        mains = self.mains[self.mains["acts"] & self.mains["is_shown"]]
        found: dict[str, list[list[str]]] = {}
        for (factor, is_lowered, name), own in mains.groupby(["factor", mains["effect"] < 0, "condition"], sort=False):
            where = f" ({', '.join(own['domain'])})" if len(own) < self.mains["domain"].nunique() else ""
            found.setdefault(factor, [[], []])[int(is_lowered)].append(name + where)
        return dict(sorted(found.items(), key=lambda item: -sum(map(len, item[1]))))

    @cached_property
    def grouped(self) -> pd.DataFrame:
        """The `mains`, in the order of the `groups`, with each condition's domains together and idle ones last."""
        order = [*(name for group in self.groups.values() for name in group["condition"]), *self.leads["condition"]]
        places = {"condition": pd.Index(order).unique(), "domain": pd.Index(list(self.study.domains))}
        return self.mains.sort_values(list(places), key=lambda column: places[column.name].get_indexer(column))

    @cached_property
    def heat_map(self) -> HeatMap:
        """Of a large screen, the factors of the strongest conditions, and those conditions."""
        factors = list(dict.fromkeys([*self.groups, *self.effects["factor"].unique()]))
        rows = self.grouped
        if len(factors) > _HEAT_COLUMNS or len(rows) > _HEAT_ROWS:
            strongest = self.mains[self.mains["factor"].isin(factors[:_HEAT_COLUMNS])].index[:_HEAT_ROWS]
            rows = rows[rows.index.isin(strongest)]
        return HeatMap.of(self.effects, rows[ARM], "factor", factors[:_HEAT_COLUMNS])

    @cached_property
    def hits(self) -> pd.DataFrame:
        """The `mains`, and the largest other effects that are clear or targeted, with their units and responders."""
        others = self.effects[~self.effects["is_main"] & (self.effects["is_clear"] | self.effects["target"])]
        hits = pd.concat([self.mains, others.nlargest(_MOST_ROWS, "size")])
        hits = hits.sort_values(["acts", "size"], ascending=False)
        units = self.units
        own = units.merge(hits[[*ARM, "factor"]]).groupby([*ARM, "factor"], dropna=False)["effect"]
        # Blocks of rows differ in size, so their spreads cannot be compared.
        controls = units[units["control"] & (self.replicate != _BLOCK)].groupby(["domain", "factor"])["effect"]
        band = pd.DataFrame({"control_low": controls.quantile(0.025), "control_high": controls.quantile(0.975)})
        responders = self.table("responders")[[*ARM, "share", "low", "high"]]
        return (
            hits.merge(own.agg(_some_points).rename("points").reset_index(), how="left")
            .merge(band.reset_index(), how="left")
            .merge(responders.rename(columns={"low": "share_low", "high": "share_high"}), how="left")
        )

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.hits)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each domain's effect against the others', on factors that the condition targets, at its strongest dose."""
        acting = self.effects[self.effects["acts"] & self.effects["target"]]
        strongest = acting.sort_values("size", ascending=False).drop_duplicates(["condition", "factor"])
        return _judged(strongest[["condition", "dose", "factor"]].merge(self.table("domains")), "difference")

    @cached_property
    def domain_map(self) -> HeatMap:
        """Those conditions and factors by domains, with the ones that differ first."""
        keys = ["condition", "dose", "factor"]
        rows = self.differences.sort_values("is_clear", ascending=False, kind="stable")[keys].drop_duplicates()
        differs = self.differences[[*keys, "domain", "is_clear"]].rename(columns={"is_clear": "is_framed"})
        cells = self.effects.merge(differs)
        return HeatMap.of(cells, rows[:_HEAT_ROWS], "domain", list(self.study.domains))

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """For each combination, the factor on which it departs most from the sum of its parts."""
        pairs = _judged(self.table("pairs"), "difference").sort_values(["is_clear", "size"], ascending=False)
        return pairs.drop_duplicates(["condition", "domain"])

    @cached_property
    def unsettled(self) -> pd.DataFrame:
        """The main effects that are not clear yet, with the units that would show them if they are as they look."""
        mains = self.mains[self.mains["q"].notna() & ~(self.mains["is_clear"] & self.mains["acts"])]
        mains = mains[mains["target"] | (mains["q"] < 0.5)]  # the rest are more likely noise than not
        level = FALSE_DISCOVERY_RATE * (self.effects["is_clear"].sum() + 1) / (len(self.effects) + 1)  # as p-value
        errors = (mains["high"] - mains["low"]) / (2 * special.ndtri(0.975))
        growth = ((special.ndtri(POWER) - special.ndtri(level / 2)) * errors / mains["size"]) ** 2
        mains = mains.assign(units_needed=np.maximum(np.ceil(growth * mains["units"]), mains["units"] + 1))
        return mains[growth < _MOST_GROWTH].sort_values(["target", "units_needed"], ascending=[False, True])


def _judged(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table.assign(size=table[column].abs(), is_clear=table["q"] < FALSE_DISCOVERY_RATE)


def _some_points(values: pd.Series) -> list[float]:
    """Of many units, evenly spaced ranks, with both extremes."""
    ordered = np.sort(values.dropna())
    return list(ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), _MOST_POINTS)).round().astype(int)])
