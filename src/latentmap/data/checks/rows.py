"""Rows that are too few, repeated, or not observations at all."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from latentmap.data.checks.profile import Profile
from latentmap.data.columns import folded
from latentmap.data.finding import Finding
from latentmap.data.rows import Data
from latentmap.data.splitting import fingerprints
from latentmap.errors import LatentmapError, counted, listed
from latentmap.stats.contrasts import Contrasts
from latentmap.stats.counts import depth_warnings, totals
from latentmap.stats.design import Design
from latentmap.stats.matrices import Array
from latentmap.study import Study

_FEWEST_ROWS = 10
_ENOUGH_ROWS, _ROWS_A_DIMENSION = 500, 30  # below either, a dataset gets a warning
_REPEATED = 0.005  # of a dataset's rows
_MANY_ZEROS, _TELLING_ENTRIES = 0.3, 10
# The factor by which a covariate may raise the variance of a change. A split of 90 to 10 between two batches gives 2.8.
_INFLATION = {False: 2.5, True: 10}  # a screen's plates have few controls each by design
_OBSERVATION = re.compile(
    r"(?i:(cell|sample|subject|patient|donor|mouse|obs|gsm|[se]rr)[\W_]?\d+|tcga-.+)|.*[ACGT]{12,}.*"
)
_FEATURE = re.compile(
    r"(gene|ens[a-z]*[gt]|feature|protein|probe|peak|sensor|channel|marker)[\W_]?\d+.*", re.IGNORECASE
)
_TRANSPOSE = "if so, save it with a row for each observation and a column for each feature"


def findings(study: Study, data: Data, profile: Profile | None) -> Iterator[Finding]:
    """`profile` is None for images. Raises if a dataset has too few rows to learn from."""
    is_screen = bool(study.drafted or study.unit or study.dose or study.differences or study.control is not None)
    yield from _too_few_in_all(study, data) if is_screen else _too_few_in_some(study, data, profile)
    if profile:
        yield from _repeated(data, profile)
    if profile and study.measurement == "counts":
        for message, fix, names in depth_warnings({name: totals(matrix) for name, matrix in data.items()}):
            yield Finding("depth", message, fix, datasets=names)
    for covariate in study.covariates:
        values = np.concatenate([rows.covariates[covariate] for rows in data.rows.values()])
        yield from _spellings(covariate, values) if values.dtype.kind != "f" else ()
        yield from _confounded(study, data, covariate, values, is_screen) if len(study.regimes) > 1 else ()


def _too_few_in_all(study: Study, data: Data) -> Iterator[Finding]:
    """A screen's conditions share their noise, so each may have few rows, or only one."""
    rows, dimensions = sum(map(len, data.rows.values())), sum(study.dims.values())
    if rows < _FEWEST_ROWS * dimensions and not study.differences:
        sizes = f"{counted(rows, 'row')} for {counted(dimensions, 'latent dimension')}"
        message = f"There are only {sizes}, so the fit will be noisy."
        yield Finding("few rows", message, "collect more, and read `evaluate` closely", datasets=tuple(data))


def _too_few_in_some(study: Study, data: Data, profile: Profile | None) -> Iterator[Finding]:
    transposed = list(_transposed(data, profile)) if profile else []
    enough = max(_ENOUGH_ROWS, _ROWS_A_DIMENSION * sum(study.dims.values()))
    counts = {names: sum(len(data.rows[name]) for name in names) for names in study.regimes}
    for names, count in counts.items():
        if count < _FEWEST_ROWS:
            cause = f"the dataset {names[0]!r} has {counted(count, 'row')}, too few to learn from"
            fix = f"give it {_FEWEST_ROWS} or more, or take it out of the study; or, in a screen, name the `control`"
            if not transposed and profile and len(profile.names) >= sum(counts.values()) / 2:
                fix += f". The table may be transposed: {_TRANSPOSE}"
            raise LatentmapError(cause, " ".join([f"{fix}.", *map(str, transposed)]) if transposed else fix)
    yield from transposed
    if few := tuple(name for names, count in counts.items() if count < enough for name in names):
        message = f"There are fewer than {enough:,} rows in {listed(few)}, so the fit will be noisy."
        yield Finding("few rows", message, "collect more, and read `evaluate` closely", datasets=few)


def _transposed(data: Data, profile: Profile) -> Iterator[Finding]:
    def mostly(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
        return len(names) > 2 and sum(bool(pattern.fullmatch(name)) for name in names) > 0.8 * len(names)

    values = profile.pooled
    is_wide = values.shape[1] > sum(map(len, data.rows.values()))
    # Features have scales of their own, and observations much less so.
    rows_have_scales = is_wide and values.mean(axis=1).var() > max(10 * values.mean(axis=0).var(), values.var() / 10)
    signs = {
        "the columns are named like observations": mostly(_OBSERVATION, (data.columns or ())[:100]),
        "the rows are named like features": mostly(_FEATURE, data.first_ids),
        "there are more columns than rows, and the rows differ in scale more than the columns": rows_have_scales,
    }
    if reasons := [sign for sign, is_there in signs.items() if is_there]:
        yield Finding("transposed", f"The table may be transposed: {listed(reasons)}.", _TRANSPOSE)


def _repeated(data: Data, profile: Profile) -> Iterator[Finding]:
    prints = np.concatenate([fingerprints(matrix) for matrix in data.values()])
    is_repeat = np.ones(len(prints), dtype=bool)
    is_repeat[np.unique(prints, return_index=True)[1]] = False
    if is_repeat.any() and (profile.pooled == 0).mean() > _MANY_ZEROS:  # nearly empty cells are alike by nature
        is_repeat &= np.concatenate([(matrix != 0).sum(axis=1) for matrix in data.values()]) >= _TELLING_ENTRIES
    # Rows of a few coarse features repeat by chance: more often than the product of the features' chances if they
    # move together, which the power allows for. The copies themselves add to those chances, and are taken off.
    ties = (profile.ties - 1 / len(profile.pooled) - 2 * is_repeat.mean() / len(prints)).clip(1e-12)
    by_chance = len(prints) ** 2 / 2 * np.exp(0.75 * np.log(ties).sum())
    parts = np.split(is_repeat, np.cumsum([len(rows) for rows in data.rows.values()])[:-1])
    names = tuple(name for name, part in zip(data, parts, strict=True) if part.sum() > max(_REPEATED * len(part), 1))
    if names and is_repeat.sum() > 10 * by_chance:
        message = f"{is_repeat.sum():,} of {len(prints):,} rows repeat an earlier row exactly, in {listed(names)}."
        fix = "keep each observation once, in one dataset: copies make the evidence look stronger than it is"
        yield Finding("repeated rows", message, fix, datasets=names)


def _spellings(covariate: str, values: Array) -> Iterator[Finding]:
    firsts: dict[str, str] = {}
    for level in dict.fromkeys(values.tolist()):
        if (first := firsts.setdefault(folded(level).rstrip("."), level)) != level:
            message = f"The covariate {covariate} has both {first!r} and {level!r}, which count as two categories."
            yield Finding("spellings", message, "if they are one, spell them alike", (covariate,))
            return


def _confounded(study: Study, data: Data, covariate: str, values: Array, is_screen: bool) -> Iterator[Finding]:
    """Replicates count as one dataset here, since a batch that only tells them apart does no harm."""
    regimes = np.repeat([study.regime_of[name] for name in data], [len(rows) for rows in data.rows.values()])
    sizes = np.bincount(regimes)
    reference = next((study.regime_of[name] for name in study.references if name in data), int(sizes.argmax()))
    design = Design.of(regimes.astype(str), [str(reference)], units=regimes, covariates={covariate: values})
    contrasts, order = Contrasts(design), np.array([int(arm.condition) for arm in design.arms])
    inflation = contrasts.variances / (1 / sizes[order] + 1 / sizes[reference])
    involved = set(order[contrasts.is_confounded | (inflation > _INFLATION[is_screen])])
    if names := tuple(name for name in data if study.regime_of[name] in involved):
        message = (
            f"The covariate {covariate} goes with the dataset for {listed(names)}, "
            "so its effect cannot be told from theirs, and removing it may remove theirs too."
        )
        fix = "take it out of `covariates`, or add rows that have each of its values in several datasets"
        yield Finding("confounded covariate", message, fix, (covariate,), names)
