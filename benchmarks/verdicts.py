"""Can a verdict be trusted? Sound and faulty studies are fitted, judged without their truth, and then scored with it.

python -m benchmarks.verdicts [FIRST_SEED [SEEDS]]
"""

import random
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import latentmap as lm
from benchmarks.harness import print_table
from benchmarks.random_studies import sparse_graph
from latentmap.graph import Graph

SENSORS = {"mixing": "sensors", "effects": "mild", "sensor_noise": 0.5, "nuisance": 3, "features": 50}
FRESH_ROWS = 400  # of each dataset, for the true scores


@dataclass
class Case:
    """`true` and `stated` are the keys of two studies. `mending` is the line that turns one into the other."""

    true: dict
    stated: dict
    rows: int = 600
    learner: str = "linear"
    world: dict = field(default_factory=dict)
    mending: tuple = ()
    spoil: Callable | None = None  # alters each dataset's features and true latents in place


def design(rng, kinds=("hard",), each=None, confounded=None):
    size = rng.randint(4, 6)
    graph = sparse_graph(rng, size, rng.choice([0, 0, 1]) if confounded is None else confounded)
    each = each or rng.choice([1, 2])
    datasets = {
        f"{latent}_{number}": {rng.choice(kinds): [latent]}
        for latent in graph.nodes
        for number in range(2 if graph.spouses[latent] else each)
    }
    return {"graph": graph, "datasets": {"plain": {}} | datasets}


def sound(kinds=("hard",), keys=None, **options):
    def build(rng):
        study = design(rng, kinds) | (keys or {})
        return Case(study, study, **options)

    return build


def retargeted(rng, keep):
    study = design(rng)
    name = rng.choice(list(study["datasets"])[1:])
    [target] = study["datasets"][name]["hard"]
    other = rng.choice([latent for latent in study["graph"].nodes if latent != target])
    entry = {"hard": [target], "soft": [other]} if keep else {"hard": [other]}
    return study, study | {"datasets": study["datasets"] | {name: entry}}, name, target, other


def wrong_target(rng):
    right, wrong, name, target, _ = retargeted(rng, keep=False)
    return Case(right, wrong, mending=(name, {target}))


def off_target(rng):
    stated, true, name, target, other = retargeted(rng, keep=True)
    return Case(true, stated, mending=(name, {target, other}))


def missing_edge(rng):
    study = design(rng)
    graph = study["graph"]
    lost = rng.choice(graph.directed)
    fewer = Graph(graph.nodes, tuple(edge for edge in graph.directed if edge != lost), graph.bidirected)
    return Case(study, study | {"graph": fewer}, mending=("edge", set(lost)))


def missing_confounder(rng):
    study = design(rng, confounded=1)
    graph = study["graph"]
    fewer = Graph(graph.nodes, graph.directed)
    return Case(study, study | {"graph": fewer}, mending=("confounder", set(graph.bidirected[0])))


def few_experiments(rng):
    """Some latents are never targets, so the map proves only part."""
    study = design(rng, ("hard", "soft"))
    spared = rng.sample(study["graph"].nodes, 2)
    study["datasets"] = {name: entry for name, entry in study["datasets"].items() if name.split("_")[0] not in spared}
    return Case(study, study)


def unnamed_latent(rng):
    """The study lacks one latent, and takes the datasets that change it for plain ones."""
    true = design(rng)
    graph = true["graph"]
    lost = rng.choice([latent for latent in graph.nodes if graph.children[latent]])
    edges = (tuple(edge for edge in some if lost not in edge) for some in (graph.directed, graph.bidirected))
    datasets = {name: {} if name.split("_")[0] == lost else entry for name, entry in true["datasets"].items()}
    return Case(true, {"graph": Graph(tuple(q for q in graph.nodes if q != lost), *edges), "datasets": datasets})


def escaping(share):
    """As in a real screen, this share of a dataset's rows are untouched by its intervention."""

    def spoil(features, truth, random):
        for name in list(features)[1:]:
            escaped = random.random(len(features[name])) < share
            features[name][escaped] = features["plain"][escaped] + random.normal(0, 1e-3, features["plain"].shape[1])
            truth[name][escaped] = truth["plain"][escaped]

    return spoil


def batches(features, truth, random):
    """Each dataset is measured on another day, which moves every feature a little."""
    for values in features.values():
        values += random.normal(0, 0.3, values.shape[1]) * values.std(axis=0)


def outliers(features, truth, random):
    for values in features.values():
        is_wild = random.random(values.shape) < 0.002
        values += is_wild * random.normal(0, 15, values.shape) * values.std(axis=0)


SOUND = {
    "hard interventions": sound(),
    "hard and soft": sound(("hard", "soft")),
    "few experiments": few_experiments,
    "a vector latent": sound(keys={"dims": {"V2": 2}}),
    "counts": sound(keys={"measurement": "counts"}, world={"features": 300, "sensor_noise": 0.3}),
    "skewed noise": sound(world={"noise": "non-gaussian"}),
}
FAULTY = {
    "a wrong target": wrong_target,
    "an off-target effect": off_target,
    "a missing edge": missing_edge,
    "a missing confounder": missing_confounder,
    "a missing latent": unnamed_latent,
    "half of the rows escape": sound(spoil=escaping(0.5)),
    "nine in ten escape": sound(spoil=escaping(0.9)),
    "undeclared batches": sound(spoil=batches),
    "outliers": sound(spoil=outliers),
    "few rows": sound(("hard", "soft"), rows=90),
    "heavy noise": sound(world={"sensor_noise": 2.0}),
    "a linear learner, saturating sensors": sound(world={"mixing": "saturating"}),
    "a linear learner, curved mechanisms": sound(world={"mechanisms": "nonlinear", "effects": "strong"}),
}
EXACT = {"mixing": "tanh", "effects": "strong", "sensor_noise": 0.0, "nuisance": 0, "features": None}
SLOW_SOUND = {
    "the paper's strong effects": sound(world={"effects": "strong", "sensor_noise": 0.2}, rows=1500),
    "a flow": sound(learner="flow", world=EXACT, rows=2000),
    "the neural learner": sound(learner="neural", world={"mixing": "network", "sensor_noise": 0.3}, rows=1500),
}
SLOW_FAULTY = {
    "a linear learner, a network": sound(world={"mixing": "network", "sensor_noise": 0.3}),
    "a flow, noisy sensors": sound(learner="flow", world=EXACT | {"sensor_noise": 0.4}, rows=1000),
}


def fitted(build, seed):
    case = build(random.Random(seed))
    true, stated = lm.Study.from_dict(case.true), lm.Study.from_dict(case.stated)
    data = lm.simulate(true, case.rows + FRESH_ROWS, seed=seed, **SENSORS | case.world)
    features, truth = dict(data), {name: np.hstack(list(blocks.values())) for name, blocks in data.truth.items()}
    if case.spoil:
        case.spoil(features, truth, np.random.default_rng(seed))
    rows, started = {name: x[: case.rows] for name, x in features.items()}, time.process_time()
    model = lm.fit(stated, rows, seed=seed, learner=case.learner, progress=False)
    seconds = time.process_time() - started
    learned = np.vstack([model.encode(x[case.rows :]) for x in features.values()])
    fresh = np.vstack([z[case.rows :] for z in truth.values()])
    # A latent that the study lacks counts as leak, like any other that the map does not allow.
    lacking = {q: fresh[:, span] for q, span in true.spans.items() if q not in stated.latents}
    scores = lm.score(
        {q: learned[:, span] for q, span in model.study.spans.items()} | lacking,
        {q: fresh[:, span] for q, span in true.spans.items()},
        np.repeat(list(data), FRESH_ROWS),
        {q: [q] for q in lacking} | model.map.may_depend_on,
        model.map.may_swap,
    )
    return case, model, rows, scores, seconds


def judged(case, model, rows, scores, seconds):
    started = time.process_time()
    evaluation = lm.evaluate(model, rows)
    counts = Counter(studies=1, slow=time.process_time() - started > max(2 * seconds, 10))
    for latent, learned in scores.matching.items():
        if not (verdict := evaluation.verdicts.get(learned)):
            continue
        is_bad = scores.leak[latent] > 0.1 or scores.unexplained[latent] > 0.3
        is_good = verdict.has_proof and scores.leak[latent] <= 0.05 and scores.unexplained[latent] <= 0.2
        is_supported = verdict.verdict == "supported"
        counts.update({"latents": 1, verdict.verdict: 1, "bad": is_bad, "good": is_good})
        counts.update({"bad and supported": is_bad and is_supported, "good and supported": is_good and is_supported})
    if case.mending:
        named = [(repair.dataset or repair.kind, set(repair.latents)) for repair in evaluation.repairs]
        counts.update(mendable=1, named=named[:1] == [case.mending])
    return counts


def main(first=0, seeds=10):
    warnings.simplefilter("ignore", lm.LatentmapWarning)
    lines, totals = [], {}
    for title, quick, slow in (("Sound", SOUND, SLOW_SOUND), ("Faulty", FAULTY, SLOW_FAULTY)):
        for name, build in (quick | slow).items():
            chosen = range(first, first + (seeds if name in quick else seeds // 5))
            counts = sum((judged(*fitted(build, seed)) for seed in chosen), Counter())
            totals[title] = totals.get(title, Counter()) + counts
            lines.append(line(f"{title}: {name}", counts))
            print(*lines[-1], file=sys.stderr)
    lines += [line(f"All {title.lower()} studies", counts) for title, counts in totals.items()]
    verdicts = ["Supported", "Weak", "Contradicted", "Untested"]
    print_table(["Studies", "Latents", *verdicts, "Bad, yet supported", "Good, and supported", "Repair named"], lines)
    print("Evaluations that took over twice the fit, and over 10 s:", sum(totals.values(), Counter())["slow"])


def line(name, counts):
    verdicts = [counts[key] for key in ("latents", "supported", "weak", "contradicted", "untested")]
    shares = [f"{counts[f'{key} and supported']} of {counts[key]}" for key in ("bad", "good")]
    return [name, *verdicts, *shares, f"{counts['named']} of {counts['mendable']}" if counts["mendable"] else ""]


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
