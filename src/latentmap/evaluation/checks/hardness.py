"""A hard intervention that some rows escape is not hard: those rows keep their causes.

A fit hides the correlation that this leaves, by mixing the causes into the latent. Two signs remain. After a large
shift, some rows still look like controls. After a small one, the latent's spread still varies with its causes.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from scipy.special import chdtrc

from latentmap.effects.responders import LEAST_SHIFT, fit_mixture
from latentmap.errors import listed
from latentmap.evaluation.checks.independence import LEAST_EFFECT
from latentmap.evaluation.diagnostics import Diagnostic
from latentmap.evaluation.evidence import Evidence, Sample
from latentmap.identification.result import identify
from latentmap.stats.curved import normal_scores, whitened
from latentmap.stats.testing import outcome

_NEARLY_ALL = 0.9  # of the rows; so few that escape leave no leak that matters


def check(evidence: Evidence) -> Iterator[Diagnostic]:
    study = evidence.study
    cut = {q: [s for s in evidence.changing[q] if q in study.dataset(s.name).hard] for q in evidence.factors}
    cut = {latent: samples for latent, samples in cut.items() if samples and study.dims[latent] == 1}
    found = [
        _escapes(evidence, q, samples) or _dependence(evidence, q, samples, len(cut)) for q, samples in cut.items()
    ]
    lost = _lost_proofs(evidence, {one.subject for one in found if not one.passed})
    for one in found:
        yield one if one.passed else replace(one, latents=study.graph.in_order({one.subject, *lost}))


def _escapes(evidence: Evidence, latent: str, samples: Sequence[Sample]) -> Diagnostic | None:
    for sample in samples:
        control = evidence.controls.get(evidence.study.dataset(sample.name).domain)
        if control and sample.as_control is not None and latent not in evidence.study.dataset(control.name).hard:
            i = evidence.study.spans[latent][0]
            mixture = fit_mixture(control.noise[:, i], sample.as_control[:, i])
            # A shift that also widens the law makes one hump, which a mixture can imitate.
            if mixture and mixture.high < _NEARLY_ALL and abs(mixture.shift) > LEAST_SHIFT * mixture.spread:
                message = f"about {1 - mixture.share:.0%} of the rows of {sample.name} escape its cut of {latent}"
                return Diagnostic("hardness", latent, 1 - mixture.share, "failed", message, (latent,), (sample.name,))
    return None


def _dependence(evidence: Evidence, latent: str, samples: Sequence[Sample], tests: int) -> Diagnostic:
    """Correlations of ranks and their squares, so that the noise's own shape does not matter."""
    i, statistic, freedom, rows = evidence.study.spans[latent][0], 0.0, 0, 0.0
    causes = list(evidence.reference.contexts[i])
    for sample in samples if causes else ():
        usual = sample.calibrated[:, causes] @ evidence.reference.law.slopes[i, causes]
        own, other = (whitened(normal_scores(v)[:, None] ** [1, 2]) for v in (sample.noise[:, i], usual))
        worth, correlations = evidence.effective_products[evidence.samples.index(sample)], own.T @ other / len(sample)
        statistic += worth * float((correlations**2).sum())
        freedom, rows = freedom + correlations.size, rows + worth
    size = (max(statistic - freedom, 0) / max(rows, 1)) ** 0.5
    # Whether the rows are enough is for the other checks to say.
    found = outcome(size > LEAST_EFFECT, float(chdtrc(freedom, statistic)) if freedom else 1, tests, has_power=True)
    names = tuple(sample.name for sample in samples)
    message = f"no row is seen to escape the cut of {latent}"
    if found != "passed":
        verb = "still varies" if found == "failed" else "may still vary"
        message = f"in {listed(names, 3)}, {latent} {verb} with its causes, as it does where rows escape a cut"
    return Diagnostic("hardness", latent, size, found, message, (latent,), names if found == "failed" else ())


def _lost_proofs(evidence: Evidence, escaped: Collection[str]) -> list[str]:
    """The latents of which the map proves less, once the interventions on these are soft."""
    if not escaped:
        return []
    datasets = {
        name: replace(
            dataset,
            interventions=tuple(replace(m, kind="soft") if m.latent in escaped else m for m in dataset.interventions),
        )
        for name, dataset in evidence.study.datasets.items()
    }
    allowed = identify(replace(evidence.study, datasets=datasets)).may_depend_on
    return [latent for latent in evidence.factors if set(allowed[latent]) - set(evidence.map.may_depend_on[latent])]
