"""Can a verdict be trusted? Sound and faulty studies are fitted, judged without their truth, and then scored with it.

python -m benchmarks.verdicts [sound] [faulty] [NAME OF A ROW]...

A latent is bad with a leak over 0.1, or an R² under 0.7 on what the map allows. It is good with a proof, a leak of at
most 0.05, and an R² of at least 0.8.
"""

import random
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

import latentmap as lm
from benchmarks.harness import measured, print_table
from benchmarks.random_studies import sparse_graph
from latentmap.graph import Graph

SENSORS = {"mixing": "sensors", "effects": "mild", "sensor_noise": 0.5, "nuisance": 3, "features": 50}
FRESH_ROWS = 400  # of each dataset, for the true scores


@dataclass
class Case:
    """`true` and `stated` are the keys of two studies. `mending` is the repair that turns one into the other."""

    true: dict
    stated: dict
    rows: int = 600
    learner: str = "linear"
    world: dict = field(default_factory=dict)
    mending: tuple = ()
    spoil: Callable | None = None  # alters each dataset's features and true latents in place


def design(rng, kinds=("hard",), confounded=None, size=None):
    size = size or rng.randint(4, 6)
    graph = sparse_graph(rng, size, rng.choice([0, 0, 1]) if confounded is None else confounded)
    each = rng.choice([1, 2])
    datasets = {
        f"{latent}_{number}": {rng.choice(kinds): [latent]}
        for latent in graph.nodes
        for number in range(2 if graph.spouses[latent] else each)
    }
    return {"graph": graph, "datasets": {"plain": {}} | datasets}


def drawn(kinds=("hard",), keys=None, **options):
    def build(rng):
        study = design(rng, kinds) | (keys or {})
        return Case(study, study, **options)

    return build


def retargeted(rng, keep, size=None):
    study = design(rng, size=size)
    name = rng.choice(list(study["datasets"])[1:])
    [target] = study["datasets"][name]["hard"]
    other = rng.choice([latent for latent in study["graph"].nodes if latent != target])
    entry = {"hard": [target], "soft": [other]} if keep else {"hard": [other]}
    return study, study | {"datasets": study["datasets"] | {name: entry}}, name, target, other


def wrong_target(rng, size=None):
    right, wrong, name, target, _ = retargeted(rng, keep=False, size=size)
    return Case(right, wrong, world={"features": 8 * size} if size else {}, mending=(name, {target}))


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


def several_roots(rng):
    """Half of the edges are gone, so that several latents have no cause."""
    study = design(rng, confounded=0)
    study["graph"] = Graph(study["graph"].nodes, study["graph"].directed[::2])
    return Case(study, study)


def only_shifts(rng, kind):
    """No intervention does more than shift its target. The study lacks an edge, and calls them all `kind`."""
    graph = design(rng, confounded=0)["graph"]
    true = {"graph": graph, "datasets": {"plain": {}} | {f"{q}_0": {"soft": [q]} for q in graph.nodes}}
    stated = {"plain": {}} | {f"{q}_0": {kind: [q]} for q in graph.nodes}

    def spoil(features, truth, random):
        size, width = len(graph.nodes), features["plain"].shape[1]
        weights, mixing = np.zeros((size, size)), random.normal(size=(size, width))
        for cause, effect in graph.directed:
            weights[graph.index[cause], graph.index[effect]] = random.choice([-1, 1]) * random.uniform(0.3, 0.8)
        for name in features:
            shift = [2 * (name == f"{latent}_0") for latent in graph.nodes]
            truth[name][:] = random.normal(shift, size=truth[name].shape) @ np.linalg.inv(np.eye(size) - weights)
            features[name][:] = random.normal(truth[name] @ mixing, SENSORS["sensor_noise"])

    lost = rng.choice(graph.directed)
    fewer = Graph(graph.nodes, tuple(edge for edge in graph.directed if edge != lost))
    return Case(true, {"graph": fewer, "datasets": stated}, spoil=spoil)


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


def shallower(features, truth, random):
    """Every other dataset is sequenced to 60% of the depth."""
    for values in list(features.values())[1::2]:
        values.data[:] = random.binomial(values.data.astype(int), 0.6)


def outliers(features, truth, random):
    for values in features.values():
        is_wild = random.random(values.shape) < 0.002
        values += is_wild * random.normal(0, 15, values.shape) * values.std(axis=0)


EXACT = {"mixing": "tanh", "effects": "strong", "sensor_noise": 0.0, "nuisance": 0, "features": None}
NETWORK = {"mixing": "network", "sensor_noise": 0.3}
COUNTS = {"keys": {"measurement": "counts"}, "world": {"features": 300, "sensor_noise": 0.3}}
# Each kind of study, and how many are drawn. The fewer, the slower their fits are.
SOUND = {
    "hard interventions": (drawn(), 5),
    "hard and soft": (drawn(("hard", "soft")), 5),
    "several roots": (several_roots, 5),
    "few experiments": (few_experiments, 3),
    "a vector latent": (drawn(keys={"dims": {"V2": 2}}), 3),
    "counts": (drawn(**COUNTS), 5),
    "skewed noise": (drawn(world={"noise": "non-gaussian"}), 5),
    "the paper's strong effects": (drawn(world={"effects": "strong", "sensor_noise": 0.2}, rows=1500), 2),
    "a flow": (drawn(learner="flow", world=EXACT, rows=2000), 1),
    "the neural learner": (drawn(learner="neural", world=NETWORK, rows=1500), 4),
}
FAULTY = {
    "a wrong target": (wrong_target, 15),
    "a wrong target among 20 latents": (partial(wrong_target, size=20), 8),
    "an off-target effect": (off_target, 5),
    "a missing edge": (missing_edge, 5),
    "a missing edge, and shifts called hard": (partial(only_shifts, kind="hard"), 3),
    "a missing edge, and shifts called soft": (partial(only_shifts, kind="soft"), 3),
    "a missing confounder": (missing_confounder, 5),
    "a missing latent": (unnamed_latent, 4),
    "half of the rows escape": (drawn(spoil=escaping(0.5)), 4),
    "nine in ten escape": (drawn(spoil=escaping(0.9)), 3),
    "undeclared batches": (drawn(spoil=batches), 1),
    "outliers": (drawn(spoil=outliers), 3),
    "counts of uneven depth": (drawn(**COUNTS, spoil=shallower), 5),
    "few rows": (drawn(("hard", "soft"), rows=90), 5),
    "heavy noise": (drawn(world={"sensor_noise": 2.0}), 5),
    "a linear learner, saturating sensors": (drawn(world={"mixing": "saturating"}), 4),
    "a linear learner, a network": (drawn(world=NETWORK), 3),
    "a linear learner, curved mechanisms": (drawn(world={"mechanisms": "nonlinear", "effects": "strong"}), 4),
    "a flow, noisy sensors": (drawn(learner="flow", world=EXACT | {"sensor_noise": 0.4}, rows=1000), 1),
    "a flow, many noisy sensors": (drawn(learner="flow", world={"sensor_noise": 2.5, "nuisance": 0}), 1),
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


def of_one_kind(name):
    warnings.simplefilter("ignore", lm.LatentmapWarning)
    build, studies = (SOUND | FAULTY)[name]
    return dict(sum((judged(*fitted(build, seed)) for seed in range(studies)), Counter()))


def main(*parts):
    lines, slow = [], 0
    for part, kinds in (("sound", SOUND), ("faulty", FAULTY)):
        if names := [name for name in kinds if not parts or part in parts or name in parts]:
            rows = measured("verdicts", of_one_kind, [[name] for name in names])
            counts = [Counter({key: n for key, n in row.items() if key != "case"}) for row in rows]
            total = sum(counts, Counter())
            lines += [*map(line, names, counts), line(f"**All {part} studies**", total)]
            slow += total["slow"]
    verdicts = ["Supported", "Weak", "Contradicted", "Untested"]
    print_table(["Studies", "Latents", *verdicts, "Bad, yet supported", "Good, and supported", "Repair named"], lines)
    print("Evaluations that took over twice the fit, and over 10 s:", slow)


def line(name, counts):
    verdicts = [counts[key] for key in ("latents", "supported", "weak", "contradicted", "untested")]
    shares = [f"{counts[f'{key} and supported']} of {counts[key]}" for key in ("bad", "good")]
    return [name, *verdicts, *shares, f"{counts['named']} of {counts['mendable']}" if counts["mendable"] else ""]


if __name__ == "__main__":
    main(*sys.argv[1:])
