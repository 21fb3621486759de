"""What in the data will hurt a fit. It runs before every fit, so most of it looks at a sample of the rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from threadpoolctl import threadpool_limits

from latentmap.data.checks import columns, datasets, rows
from latentmap.data.checks.profile import Profile
from latentmap.data.checks.result import DataCheck
from latentmap.data.finding import Finding
from latentmap.data.loading import learned_elsewhere, load_data
from latentmap.data.rows import Data
from latentmap.errors import LatentmapError, listed
from latentmap.files import PathLike
from latentmap.study import Study, as_study

__all__ = ["DataCheck", "Finding", "check"]


def check(study: Study | PathLike, data: Any = None, *, drop_missing: bool = False) -> DataCheck:
    """Look over a study's data.

    Args:
        study: The study, or the path of its file. A dataset may lack rows if all its mechanisms occur in others.
        data: Rows in place of the study's files, as for `load_data`, or what `load_data` returned.
        drop_missing: Leave out rows with a missing, infinite or non-numeric feature or covariate.
    """
    study = as_study(study)
    loaded = load_data(study, data, drop_missing=drop_missing, optional=study.datasets)
    findings = list(loaded.findings)
    findings += _absent(study, loaded)
    study = study.with_datasets(loaded)
    profile = None if loaded.has_images else Profile(loaded)
    findings += rows.findings(study, loaded, profile)
    useful = None
    if profile is not None:
        about_columns, useful = columns.findings(study, profile)
        findings += about_columns
    with threadpool_limits(1, "blas"):  # the matrices are small, and on a busy machine threads wait for each other
        findings += datasets.findings(study, loaded, profile, useful)
    return DataCheck(tuple(findings), {name: len(one) for name, one in loaded.rows.items()}, loaded.read)


def _absent(study: Study, data: Data) -> Iterator[Finding]:
    unrun = [
        name for name in study.datasets if name not in data and not (study.differences and name in study.references)
    ]
    if planned := tuple(name for name in unrun if study.datasets[name].planned):
        message = f"There are no rows yet for the planned {listed(planned)}. The map counts on them, and a fit cannot."
        yield Finding("no rows", message, "run them, or take them out of the study", datasets=planned)
    absent = tuple(name for name in unrun if name not in planned)
    allowed = set(learned_elsewhere(study, data))
    if needed := [name for name in absent if name not in allowed]:
        raise data.absent.get(needed[0]) or LatentmapError(f"the dataset {needed[0]!r} has no data", "pass its rows")
    if absent:
        message = f"There are no rows for {listed(absent)}, which can only be predicted from the other datasets."
        yield Finding("no rows", message, "nothing, unless a name is misspelt or `data` is missing", datasets=absent)
