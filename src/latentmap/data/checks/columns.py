"""Features that measure nothing, or not what they seem to."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from latentmap.data.account import on_doubts
from latentmap.data.bookkeeping import BEYOND_CHANCE, suspicions
from latentmap.data.checks.profile import Profile
from latentmap.data.finding import Finding
from latentmap.errors import counted, listed
from latentmap.stats.matrices import Array
from latentmap.study import Study

_LEAVE_OUT = "leave it out with `ignore`"
_FEW_VALUES = 5
_DUPLICATES_NAMED = 3
_NINES = re.compile(r"-?99+(\.9+)?|-?888+|-?999\.25")
_INTEGER_LIMITS = {-(2**15), 1 - 2**15, 2**15 - 1, 2**16 - 1, -(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1}
_HUGE = 1e19  # netCDF fills with 9.97e36, climate models with 1e20, and others with the largest float
_FAR = 5  # times the range of a feature's other values
_UNLIKELY_COUNT = 9999  # a count of 99 or 999 is a count
_OFTEN_UNDETECTED = 0.3  # of the rows


def findings(study: Study, profile: Profile) -> tuple[list[Finding], Array]:
    """The findings, and which features measure something of their own."""
    names = profile.names
    is_counts = study.measurement == "counts" or profile.looks_like_counts
    found = list(_fill_values(profile, is_counts))
    doubts = suspicions(profile, study.measurement == "counts")
    is_constant, is_doubted = _is_constant(profile), np.isin(names, list(doubts))
    if columns := tuple(names[is_constant]):
        found.append(
            Finding(
                "constant", f"Constant, and so ignored: {listed(columns)}.", "nothing, unless it should vary", columns
            )
        )
    found += on_doubts(doubts)
    gives_away = _gives_away(profile, is_counts)
    if columns := tuple(names[gives_away & ~is_doubted]):
        message = f"Tells datasets apart by itself, as a label or a dose does: {listed(columns)}."
        found.append(Finding("gives away the dataset", message, _LEAVE_OUT, columns))
    useful = ~(is_constant | gives_away | np.isin(names, [name for name, doubt in doubts.items() if doubt.is_sure]))
    copies = _copies(profile, useful)
    useful[list(copies)] = False
    found += _duplicates([(names[original], names[copy]) for copy, original in copies.items()])
    is_flag = (
        useful
        & ~is_doubted
        & (profile.distinct <= _FEW_VALUES)
        & (profile.distinct > 1)
        & ~_is_rare(profile, is_counts)
    )
    if (columns := tuple(names[is_flag])) and not study.differences:  # in which a rare gene has few values of any sign
        message = f"Takes at most {_FEW_VALUES} values, but the theory needs continuous data: {listed(columns)}."
        found.append(Finding("few values", message, f"if it is a label or a flag, {_LEAVE_OUT}", columns))
    if is_counts and study.measurement != "counts":
        message = "The features look like counts, whose noise grows with their size, but are read as continuous."
        found.append(Finding("counts", message, "if they are counts, add `measurement: counts` to the study"))
    if study.measurement == "counts" and not profile.is_whole.all():
        message = "Some counts are not whole, as where a read is shared out between genes. They are taken as they are."
        found.append(Finding("fractions", message, "nothing, unless they were normalised: then give the raw counts"))
    if useful.sum() < (dimensions := sum(study.dims.values())):
        width = counted(len(names), "feature")
        message = f"Only {useful.sum()} of {width} carry information, for {dimensions} latent dimensions."
        found.append(Finding("few features", message, "measure more features, or take latents out of the study"))
    return found, useful & (profile.distinct > 1)


def _is_constant(profile: Profile) -> Array:
    """A rare gene can be 0 in all of the sample, so the extremes of all rows have a say."""
    value = profile.sorted[:, 0]
    has_no_other = [(extreme == value) | (extreme == 0) for extreme in (profile.lows, profile.highs)]
    return np.asarray((profile.distinct == 1) & has_no_other[0] & has_no_other[1])


def _gives_away(profile: Profile, is_counts: bool) -> Array:
    """A feature that is fixed in one dataset at a value that another never comes near, or whose ranges never meet."""
    parts = [part for part in profile.parts if len(part) >= BEYOND_CHANCE]
    if len(parts) < 2:
        return np.zeros(len(profile.names), dtype=bool)
    lows, highs = np.array([part.min(axis=0) for part in parts]), np.array([part.max(axis=0) for part in parts])
    is_avoided = (lows < lows.max(axis=0)) | (highs > highs.min(axis=0))
    never_meet = (np.sort(highs, axis=0)[:-1] < np.sort(lows, axis=0)[1:]).all(axis=0)
    # Two ranges of a real measurement can lie apart, which is another finding.
    is_no_accident = (len(parts) > 2) | (profile.distinct <= 2 * _FEW_VALUES)
    is_marker = _is_rare(profile, is_counts) & (profile.distinct > 2 * _FEW_VALUES)  # a gene that some cells lack
    is_fixed = (lows == highs) & ~(is_marker & (lows == lows.min(axis=0)))
    return np.asarray((is_fixed & is_avoided).any(axis=0) | (never_meet & is_no_accident))


def _is_rare(profile: Profile, is_counts: bool) -> Array:
    """Features that have few values only because they are seldom detected, as many genes are."""
    is_mostly_undetected = profile.at_lowest > _OFTEN_UNDETECTED
    is_usual_here = is_mostly_undetected.sum() >= max(_FEW_VALUES, len(profile.names) / 4)
    return np.asarray((is_counts & (profile.sorted[:, 0] == 0)) | (is_usual_here & is_mostly_undetected))


def _copies(profile: Profile, useful: Array) -> dict[int, int]:
    """{copy: original}. Copies, in any units, agree in two random projections of their standardised values."""
    rows = len(profile.pooled)
    cannot_agree_by_chance = rows * (1 - profile.ties) > BEYOND_CHANCE
    candidates = np.flatnonzero(useful & ((profile.distinct > _FEW_VALUES) | cannot_agree_by_chance))
    centred = profile.pooled - profile.pooled.mean(axis=0)
    projections = np.random.default_rng(0).standard_normal((2, rows)) @ centred
    signatures = np.abs(projections[:, candidates]) / np.sqrt(np.einsum("ij,ij->j", centred, centred)[candidates])
    originals: dict[tuple[float, ...], int] = {}
    pairs = zip(candidates.tolist(), signatures.T.round(5).tolist(), strict=True)
    firsts = {column: originals.setdefault(tuple(signature), column) for column, signature in pairs}
    return {column: first for column, first in firsts.items() if first != column}


def _duplicates(pairs: list[tuple[str, str]]) -> Iterator[Finding]:
    if len(pairs) > _DUPLICATES_NAMED:
        named = listed((f"{copy} repeats {original}" for original, copy in pairs), most=_DUPLICATES_NAMED)
        columns = tuple(dict.fromkeys(name for pair in pairs for name in pair))
        yield Finding(
            "duplicate", f"Some columns are copies, and are ignored: {named}.", "leave them out with `ignore`", columns
        )
        return
    for original, copy in pairs:
        yield Finding(
            "duplicate", f"The column {copy} repeats {original}, and is ignored.", _LEAVE_OUT, (original, copy)
        )


def _fill_values(profile: Profile, is_counts: bool) -> Iterator[Finding]:
    """Numbers that instruments and programs write in the place of a missing one."""
    found: dict[str, float] = {}
    for extremes in (profile.lows, profile.highs):
        for column, value in enumerate(extremes.tolist()):
            is_typical = abs(value) >= _HUGE or value in _INTEGER_LIMITS or _NINES.fullmatch(f"{value:.7g}")
            if not is_typical or (is_counts and 0 < value < _UNLIKELY_COUNT):
                continue
            others = profile.sorted[column][profile.sorted[column] != value]
            if len(others) and np.abs(others - value).min() > _FAR * np.ptp(others):
                found[profile.names[column]] = value
    if found:
        values = listed((f"{value:.6g} in {name}" for name, value in found.items()), most=4)
        message = f"Far from all other values, and probably written for a missing one: {values}."
        yield Finding("fill value", message, "empty those cells, and pass --drop-missing", tuple(found))
