"""An experiment's rows, reduced to its replicates' means and to how these scatter. `discover` and `fit` share it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from latentmap.data.streaming import Stream
from latentmap.errors import LatentmapError
from latentmap.stats.contrasts import Contrasts, unit_correlation
from latentmap.stats.covariates import Regressor, coded, design_matrix
from latentmap.stats.design import Design
from latentmap.stats.matrices import Array, Matrix, evenly
from latentmap.stats.moments import GroupMoments
from latentmap.stats.noise import Noise
from latentmap.stats.preprocessing import MOST_FEATURES, Preprocessor
from latentmap.stats.whitening import FEW_FEATURES, FEWEST_DF, Whitening, feature_scale
from latentmap.study.labels import own_features

_SAMPLE_CELLS, _SAMPLE_ROWS = 60_000_000, 10_000  # by which features are chosen; the second suffices where all are kept
_COVARIANCE_CELLS = 50_000_000
_CELLS_FOR_SCORES = 300_000_000  # fewer would leave the faint programs of a large screen among the noise
_SCORE_CELLS = 40_000_000
_CONTROL_CELLS = 8_000_000


@dataclass(frozen=True, eq=False)
class Source:
    """The rows of a design: their numbers in the `stream`, and their covariates' columns, in the design's order."""

    stream: Stream
    rows: Array
    covariates: Mapping[str, Array]
    counts: bool
    features: Sequence[str] = ()

    @cached_property
    def regressors(self) -> tuple[Regressor, ...]:
        return tuple(Regressor.of(name, column) for name, column in self.covariates.items())

    @cached_property
    def codes(self) -> Array:
        return coded(self.regressors, self.covariates, len(self.rows))


@dataclass(frozen=True, eq=False)
class Experiment:
    """All values are in the *coordinates* of `whitening`, which makes the rows of a replicate uncorrelated.

    Attributes:
        whitening: Of the preprocessed features. Where replicates are single rows, it only scales them.
        means: (replicates, coordinates).
        noise: How the means scatter about their arms'. Its weights leave out the `outliers`.
        noise_of_scores: The same along the whitening's axes alone, if there are many more features than axes.
        outliers: The replicates that lie far from the others of their arm.
        discordant: Those in an arm of two that lie far apart. They are kept, and the arm counts as noisy.
        own: For each arm whose condition is named after features, as a knockout is after its gene: their coordinates.
        control_rows: Some rows of the baseline, about their replicates' means. Their products estimate a covariance.
        scores: (scored rows, axes): where the design's rows numbered in `scored` lie along the whitening's axes.
        label_means: The moments of the further groups of rows that were asked for.
    """

    design: Design
    preprocessor: Preprocessor
    whitening: Whitening
    means: Array
    noise: Noise
    noise_of_scores: Noise | None
    outliers: Array
    discordant: Array
    own: Mapping[int, list[int]]
    control_rows: Array
    scored: Array
    scores: Array
    label_means: GroupMoments | None

    @classmethod
    def reduce(cls, design: Design, source: Source, *, labels: Array | None = None, scores: bool = False) -> Experiment:
        """Go through the rows. Memory grows with the replicates, and not with the rows.

        Args:
            design: The experiment.
            source: Its rows.
            labels: A further group for each row, such as its guide.
            scores: Whether to keep the scores of a large share of the rows.
        """
        named = own_features({arm.condition for arm in design.arms if not arm.is_control}, source.features)
        named = named if len(source.features) > FEW_FEATURES else {}  # one of a few sensors is a program's readout
        wanted = sorted({feature for own in named.values() for feature in own})
        width = source.stream.width
        sample = evenly(
            source.rows, int(np.clip(_SAMPLE_CELLS // width, 100, _SAMPLE_ROWS if width <= MOST_FEATURES else None))
        )
        preprocessor = Preprocessor.of_sample(source.stream.take(sample), counts=source.counts, wanted=wanted)
        if design.baseline == "zero":
            preprocessor = replace(preprocessor, origin=0 * preprocessor.origin)
        if not len(preprocessor.columns):
            raise LatentmapError("no feature varies from row to row", "check the file and its columns")
        design, preprocessor, whitening = _within_replicates(design, source, preprocessor, scores)

        is_usual = design.is_usual[design.arm_of_row]
        usual = np.flatnonzero(is_usual & (design.sizes > 1)[design.replicate_of_row])
        usual = evenly(usual, _CONTROL_CELLS // len(preprocessor.columns))
        axes = whitening.weights(whitening.axes).T if whitening else np.zeros((len(preprocessor.columns), 0))
        scored = evenly(np.arange(len(source.rows) * scores), _SCORE_CELLS // max(axes.shape[1], 1))
        means, label_means, usual_rows, row_scores = _passed(design, source, preprocessor, labels, usual, scored, axes)
        whitening = whitening or Whitening.of_scale(feature_scale(means))
        sizes = design.sizes[design.replicate_of_row[usual], None]
        deviations = (usual_rows - means[design.replicate_of_row[usual]]) * np.sqrt(sizes / (sizes - 1) / len(sizes))
        means = whitening.white(means)
        if label_means:
            label_means = replace(label_means, means=whitening.white(label_means.means))

        noise, of_scores, outliers, discordant = _between_replicates(design, means, whitening)
        place = {feature: place for place, feature in enumerate(preprocessor.columns.tolist())}
        own = {n: [place[f] for f in named.get(arm.condition, ()) if f in place] for n, arm in enumerate(design.arms)}
        own = {arm: places for arm, places in own.items() if places}
        of_rows = whitening.white(deviations), scored, row_scores, label_means
        return cls(design, preprocessor, whitening, means, noise, of_scores, outliers, discordant, own, *of_rows)

    @property
    def contrasts(self) -> Contrasts:
        return self.noise.contrasts

    @cached_property
    def whole_changes(self) -> Array:
        """(arms, coordinates): each arm against its baseline."""
        return self.contrasts.changes(self.means)

    @cached_property
    def changes(self) -> Array:
        """The same without the targets' own transcripts, which show that a knock-down worked and are no program."""
        changes = self.whole_changes.copy() if self.own else self.whole_changes
        for arm, features in self.own.items():
            changes[arm] = self.whitening.without(changes[arm], features)
        return changes

    def p_values(self, mixing: Matrix) -> Array:
        """For each weighted sum of the arms' changes, the test that it is 0. It is NaN where nothing can be tested.

        Where the rows vary along a few axes, these are tested by themselves too, which finds fainter changes there.
        """
        changes, found = mixing @ self.changes, []
        for noise in filter(None, [self.noise, self.noise_of_scores]):
            values = changes if noise is self.noise else changes @ self.whitening.axes.T
            found.append(noise.p_values(values, noise.contrasts.variances_of(mixing), df_of(noise, mixing)))
        is_told = abs(mixing) @ (self.contrasts.is_confounded | ~self.contrasts.is_measured).astype(float) == 0
        return np.where(is_told, (len(found) * np.min(found, axis=0)).clip(max=1), np.nan)

    def sizes(self, mixing: Matrix) -> Array:
        """The length of each weighted sum of the changes, less what noise adds, in standard deviations of a row."""
        noise, white = self.noise, self.noise.whitening.white(mixing @ self.changes)
        squares = np.einsum("ij,ij->i", white, white) - np.nan_to_num(noise.trace) * self.contrasts.variances_of(mixing)
        return np.asarray(np.sqrt(squares.clip(0) / np.nan_to_num(noise.trace / white.shape[1], nan=1)))

    def among(self, is_kept: Array) -> Experiment:
        """As if only these replicates had been run. What is known of the noise stays."""
        of_scores = self.noise_of_scores and self.noise_of_scores.among(is_kept)
        return replace(self, noise=self.noise.among(is_kept), noise_of_scores=of_scores)


def df_of(noise: Noise, mixing: Matrix) -> Array:
    """The degrees of freedom behind the variance of each weighted sum of the arms' changes."""
    return np.asarray((mixing**2) @ noise.scales.df / np.maximum((mixing**2).sum(axis=1), 1e-300))


def _within_replicates(
    design: Design, source: Source, preprocessor: Preprocessor, for_scores: bool
) -> tuple[Design, Preprocessor, Whitening | None]:
    """Learns the covariates' effects and the whitening from rows that share a replicate.

    These say nothing of the replicates' means, so the tests need not allow for them. There is no whitening where the
    replicates have too few rows. The design comes back with what these rows tell of the covariates.
    """
    if (design.sizes == 1).all():
        return design, preprocessor, None
    # Whole replicates are drawn, which keeps the most degrees of freedom; of large ones, a like share of the rows.
    width, replicate = len(preprocessor.columns), design.replicate_of_row
    share = (_CELLS_FOR_SCORES if for_scores else _COVARIANCE_CELLS) / width / len(replicate)
    of_rows = min(max(share, 100 / np.median(design.sizes)), 1)
    chosen = evenly(np.arange(len(design.sizes)), int(np.ceil(len(design.sizes) * share / of_rows)))
    places = np.flatnonzero(np.isin(replicate, chosen))
    places = evenly(places, int(np.ceil(len(places) * of_rows)))
    places = places[np.argsort(replicate[places], kind="stable")]
    function = partial(_pooled, preprocessor, source.regressors)
    pieces = source.stream.map(function, source.rows[places], source.codes[places], replicate[places])
    moments = _summed((piece for _, piece in pieces), chosen)
    preprocessor, scatter = preprocessor.with_covariates(source.regressors, moments.scatter, len(places))
    design = replace(design, covariate_scatter=moments.scatter[width:, width:])
    df = moments.df - int(np.linalg.matrix_rank(design.covariate_scatter, 1e-6) if source.regressors else 0)
    if df < min(len(chosen), 1000) / 2:
        return design, preprocessor, None
    spread = np.sqrt(
        scatter.diagonal().clip(0) / df + moments.means[evenly(np.arange(len(chosen)), 1000), :width].var(axis=0)
    )
    return design, preprocessor, Whitening.of_covariance(scatter / df, df, np.where(spread > 0, spread, 1))


def _pooled(
    preprocessor: Preprocessor, regressors: Sequence[Regressor], values: Matrix, codes: Array, replicates: Array
) -> GroupMoments:
    columns = np.hstack([preprocessor.apply(values), design_matrix(regressors, codes).astype(np.float32)])
    return GroupMoments.of(columns, replicates, "pooled")


def _summed(pieces: Iterator[GroupMoments], groups: Array) -> GroupMoments:
    total = next(pieces).padded(groups)
    for piece in pieces:
        total += piece
    return total


def _passed(
    design: Design,
    source: Source,
    preprocessor: Preprocessor,
    labels: Array | None,
    whole: Array,
    scored: Array,
    axes: Array,
) -> tuple[Array, GroupMoments | None, Array, Array]:
    """One pass over all rows: the replicates' means, the labels' moments, the `whole` rows, and the `scored` scores."""
    order = np.argsort(design.replicate_of_row, kind="stable")
    groups = np.column_stack([design.replicate_of_row, *([] if labels is None else [labels])])
    is_whole, is_scored = np.isin(order, whole), np.isin(order, scored)
    function = partial(_reduced, preprocessor, axes.astype(np.float32))
    pieces = source.stream.map(function, source.rows[order], source.codes[order], groups[order], is_whole, is_scored)
    totals: list[GroupMoments] = []
    rows, scores = np.zeros((len(whole), len(axes)), np.float32), np.zeros((len(scored), axes.shape[1]), np.float32)
    for places, (moments, own_rows, own_scores) in pieces:
        rows[np.searchsorted(whole, order[places[is_whole[places]]])] = own_rows
        scores[np.searchsorted(scored, order[places[is_scored[places]]])] = own_scores
        if not totals:
            totals = [piece.padded(column) for piece, column in zip(moments, groups.T, strict=True)]
            continue
        for kind, piece in enumerate(moments):
            totals[kind] += piece
    return totals[0].means, None if labels is None else totals[1], rows, scores


def _reduced(
    preprocessor: Preprocessor,
    axes: Array,
    values: Matrix,
    codes: Array,
    groups: Array,
    is_whole: Array,
    is_scored: Array,
) -> tuple[list[GroupMoments], Array, Array]:
    adjusted = preprocessor.apply(values, codes)
    scores = (adjusted if is_scored.all() else adjusted[is_scored]) @ axes
    return [GroupMoments.of(adjusted, column) for column in groups.T], adjusted[is_whole], scores


def _between_replicates(design: Design, means: Array, whitening: Whitening) -> tuple[Noise, Noise | None, Array, Array]:
    """The noise of all coordinates and of the scores, the outliers, and the discordant pairs."""
    has_axes = len(whitening.axes) > 0
    correlation = unit_correlation(design, means, np.ones(means.shape[1])) if has_axes else 0.0
    weights = design.weights(correlation)
    # The rows' whitening serves as it is for blocks of rows, and where the units are too few to improve on it.
    is_white = has_axes and (design.evidence == "blocks" or Contrasts(design).df < FEWEST_DF)
    noise = Noise.of(Contrasts(design, weights), means, is_white=is_white)
    outliers, discordant = (np.flatnonzero(found & (design.evidence != "blocks")) for found in noise.outliers())
    if len(outliers):
        weights[outliers] = 0
        noise = Noise.of(Contrasts(design, weights), means, is_white=is_white)
    of_scores = None
    if 0 < 2 * len(whitening.axes) < means.shape[1] and noise.is_known:
        of_scores = Noise.of(Contrasts(design, weights), means @ whitening.axes.T, is_white=is_white)
    return noise, of_scores, outliers, discordant
