"""`effects_file`: a table of effects, and what stands out in it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentmap import files
from latentmap.data import writing
from latentmap.data.table import Table
from latentmap.display import Printable
from latentmap.errors import LatentmapError, Place
from latentmap.learning.exporting.tables import guarded
from latentmap.learning.model import Model, as_model, parts_of
from latentmap.learning.summarising import summary_of
from latentmap.stats.testing import FALSE_DISCOVERY_RATE


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Printable):
    """The rows of `Model.effects`' tables that stand out, at a false discovery rate of 5% if there are tests.

    Attributes:
        evidence: What the intervals rest on: "units", "rows", or "none" where there are no replicates.
        rows: The number in the table that was written.
        effects: Each condition's largest effect in each domain.
    """

    evidence: str
    rows: int
    effects: pd.DataFrame
    doses: pd.DataFrame
    domains: pd.DataFrame
    pairs: pd.DataFrame
    responders: pd.DataFrame

    def to_json(self) -> dict[str, Any]:
        """What `effects --json` prints."""
        tables = {name: getattr(self, name) for name in ("effects", "doses", "domains", "pairs", "responders")}
        records = {name: one.astype(object).where(one.notna(), None).to_dict("records") for name, one in tables.items()}
        return {"evidence": self.evidence, "rows": self.rows} | records


def effects_file(
    model: Model | files.PathLike, out: files.PathLike, *, table: str = "effects", force: bool = False
) -> Findings:
    """Write a table of `Model.effects`, and return what stands out in all of them.

    Args:
        model: A model, or its folder.
        out: The file.
        table: As in `Model.effects`.
        force: Replace earlier output.
    """
    model = as_model(model)
    path = guarded(out, force, model.reads, may_be_anndata=False)
    if writing.is_array_name(path):
        raise LatentmapError("an array has no place for names", "write .csv or .parquet", Place(str(path)))
    written = model.effects(table)
    writing.write_table(path, Table.of_frame(written, str(path)))
    effects = model.effects()
    kind = "units" if summary_of(parts_of(model)).replicates.kind == "units" else "rows"
    evidence = kind if effects["q"].notna().any() else "none"
    # Among many effects a few are significant by chance, so the condition must also change something as a whole.
    acts = np.repeat(~(model.effects("conditions")["q"] > FALSE_DISCOVERY_RATE).to_numpy(), effects["factor"].nunique())
    return Findings(
        evidence,
        len(written),
        _largest(effects[effects["target"] | acts], "effect", ["condition", "domain"]),
        model.effects("doses").dropna(subset="half_dose").iloc[:, :6],
        _largest(model.effects("domains"), "difference", ["condition", "factor"]),
        _largest(model.effects("pairs"), "difference", ["condition", "domain"]),
        model.effects("responders"),
    )


def _largest(table: pd.DataFrame, column: str, within: list[str]) -> pd.DataFrame:
    significant = table[table["q"] < FALSE_DISCOVERY_RATE] if table["q"].notna().any() else table
    return significant.sort_values(column, key=abs, ascending=False, kind="stable").drop_duplicates(within)
