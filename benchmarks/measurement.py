"""Learning from noisy measurements: simulated instruments, and two real data sets.

    python -m benchmarks.measurement ROW... [--data FOLDER] [--seeds N]

The defaults were tuned on seeds from 100 up. These runs use seeds from 0.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import anndata
import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import latentmap as lm
from benchmarks import worlds
from benchmarks.harness import Stopwatch, measured, middle, peak_gb, print_table
from benchmarks.screens import large_screen
from latentmap.data.rows import Data, Rows


class World(NamedTuple):
    """`rows` are for each dataset, and `keys` go into the study."""

    latents: int
    rows: int
    instrument: dict
    keys: dict = {}  # noqa: RUF012


LINEAR, COUNTS = {"assume": {"mixing": "linear"}}, {"measurement": "counts"}
WORLDS = {
    "linear": World(5, 2000, {"nuisance": 8, "features": 60}),
    "saturating": World(6, 2000, {"nuisance": 4, "features": 60, "mixing": "saturating"}),
    "network": World(5, 2000, {"nuisance": 3, "features": 80, "mixing": "network"}),
    "counts": World(20, 400, {"nuisance": 5, "features": 1000}, COUNTS),
    "60": World(60, 1000, {"nuisance": 20, "features": 400}),
    "200": World(200, 500, {"nuisance": 20, "features": 2000}, LINEAR),
}
REAL = ("light-tunnel", "light-tunnel-linear", "screen")
REFERENCE_ROWS, TEST_ROWS = 5000, 2000
FOLDS = 5
SCREEN = {
    "graph": "IFN -> IRF; SMAD",
    "measurement": "counts",
    "covariates": ["replicate"],
    "datasets": {
        "non-targeting": {},
        "IFNGR1": {"soft": ["IFN"]},
        "STAT1": {"soft": ["IFN"]},
        "IRF1": {"soft": ["IRF"]},
        "SMAD4": {"soft": ["SMAD"]},
    },
}


def drawn(name, seed):
    """The study, its data, and further rows of the reference dataset, which no fit sees."""
    world = WORLDS[name]
    study = worlds.study_of(world.latents, seed, **world.keys)
    data = worlds.simulated(study, seed, world.rows, REFERENCE_ROWS + TEST_ROWS, **world.instrument)
    kept, test = (_part(data.rows["plain"], rows) for rows in (slice(REFERENCE_ROWS), slice(REFERENCE_ROWS, None)))
    return study, Data({**data.rows, "plain": kept}, data.columns), test


def _part(rows, which):
    return Rows(rows.features[which], {latent: values[which] for latent, values in rows.truth.items()})


def timed_fit(study, data, seed, **options):
    warnings.simplefilter("ignore", lm.LatentmapWarning)
    fit = lm.fit  # imports torch, which is no part of the fit's time
    with Stopwatch() as watch:
        model = fit(study, data, seed=seed, progress=False, device="cpu", **options)
    return model, {
        "seconds": watch.seconds,
        "cpu": watch.cpu,
        "fit_gb": peak_gb(),
        "learner": model.training["learner"],
    }


def correlations(estimate, truth):
    return np.array([abs(np.corrcoef(one, other)[0, 1]) for one, other in zip(estimate.T, truth.T, strict=True)])


def as_numbers(features):
    if not sparse.issparse(features):
        return np.asarray(features)
    counts = features.toarray().astype(np.float32)
    return np.log1p(counts / counts.sum(axis=1, keepdims=True).clip(1) * np.median(counts.sum(axis=1)))


def truth_of(rows):
    return np.hstack(list(rows.truth.values()))


def ceiling(data, reference, test, with_network):
    """For each latent, the best of several regressions on the truth. Picking by the test rows favours them."""
    share = min(1, 60_000 / sum(map(len, data.rows.values())))
    pooled = [_part(rows, slice(int(share * len(rows)))) for name, rows in data.rows.items() if name != reference]
    own, size = data.rows[reference], truth_of(test).shape[1]
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 5, 15), gcv_mode="svd"))
    rivals = [(ridge, [own]), (ridge, [own, *pooled])]
    if test.features.shape[1] > 4 * size + 100:
        rivals.append((make_pipeline(StandardScaler(), PCA(2 * size + 20, random_state=0), RidgeCV()), [own, *pooled]))
    if with_network:
        network = MLPRegressor(hidden_layer_sizes=(128, 128), early_stopping=True, max_iter=80, random_state=0)
        rivals.append((make_pipeline(StandardScaler(), network), [own, *pooled]))
    scores = []
    for rival, parts in rivals:
        rival.fit(np.vstack([as_numbers(rows.features) for rows in parts]), np.vstack(list(map(truth_of, parts))))
        scores.append(correlations(rival.predict(as_numbers(test.features)), truth_of(test)))
    return float(np.max(scores, axis=0).mean())


def within(model, test, reference):
    columns = [model.columns.index(latent) for latent in test.truth]
    return float(correlations(model.encode(test.features, dataset=reference)[:, columns], truth_of(test)).mean())


def simulated(name, seed):
    study, data, test = drawn(name, seed)
    model, cost = timed_fit(study, data, seed)
    is_curved = "mixing" in WORLDS[name].instrument
    return cost | {"ours": within(model, test, "plain"), "ceiling": ceiling(data, "plain", test, is_curved)}


def many_cells(seed):
    """From the file, whose reading counts. The test is the reference's held-out cells."""
    study = lm.Study.load(large_screen().with_suffix(".yaml"))
    model, cost = timed_fit(study, None, seed)
    data = lm.load_data(study)
    is_seen = model.has_seen(data["plain"])
    kept, test = (_part(data.rows["plain"], np.flatnonzero(rows)) for rows in (is_seen, ~is_seen))
    data = Data({**data.rows, "plain": kept}, data.columns)
    return cost | {"ours": within(model, test, "plain"), "ceiling": ceiling(data, "plain", test, with_network=False)}


def light_tunnel(folder, mixing, seed):
    """Half of the reference's rows are the test, so that the figure is not one of few rows."""
    study = lm.Study.load(Path(folder) / "light_tunnel" / "study.yaml")
    study = replace(study, assume=replace(study.assume, mixing=mixing))
    data = lm.load_data(study)
    order = np.random.default_rng(seed).permutation(len(data.rows["reference"]))
    kept, test = (_part(data.rows["reference"], rows) for rows in np.array_split(order, 2))
    data = Data({**data.rows, "reference": kept}, data.columns)
    model, cost = timed_fit(study, data, seed)
    raw = np.abs(np.corrcoef(truth_of(test).T, test.features.T)[:3, 3:]).max(axis=1).mean()
    return cost | {
        "ours": within(model, test, "reference"),
        "ceiling": ceiling(data, "reference", test, with_network=False),
        "raw": float(raw),
    }


def screen(folder, seed):
    """The means over five folds. JAK2 is in no training set of ours, while the supervised classifier learns from it."""
    cells = anndata.read_h5ad(Path(folder) / "crispr_screen" / "screen.h5ad")
    fold_of = np.random.default_rng(seed).permutation(len(cells)) % FOLDS
    folds = [_screen_fold(cells, fold_of == fold, seed) for fold in range(FOLDS)]
    return folds[-1] | {key: float(np.mean([fold[key] for fold in folds])) for key in ("ours", "ceiling")}


def _screen_fold(cells, is_test, seed):
    knockout = cells.obs["knockout"].to_numpy()
    is_control, is_jak2 = knockout == "non-targeting", knockout == "JAK2"
    data = {name: cells[~(is_control & is_test) & (knockout == name)].copy() for name in SCREEN["datasets"]}
    model, cost = timed_fit(lm.Study.from_dict(SCREEN), data, seed)
    taught, test = ((is_control | is_jak2) & part for part in (~is_test, is_test))
    ours = roc_auc_score(is_jak2[test], model.encode(cells[test].copy())[:, model.columns.index("IFN")])
    numbers = as_numbers(sparse.csr_array(cells.X))
    search = GridSearchCV(LogisticRegression(), {"C": np.logspace(-4, 0, 9)}, scoring="roc_auc")
    classifier = make_pipeline(StandardScaler(), search).fit(numbers[taught], is_jak2[taught])
    supervised = roc_auc_score(is_jak2[test], classifier.decision_function(numbers[test]))
    return cost | {"ours": max(ours, 1 - ours), "ceiling": supervised}


def results_of(row, folder, seeds):
    if row in WORLDS:
        return measured("measurement", simulated, [[row, seed] for seed in seeds])
    if row == "cells":
        return measured("cells", many_cells, [[seed] for seed in seeds])
    if row == "screen":
        return measured("screen", screen, [[folder, seed] for seed in seeds])
    mixing = "linear" if row == "light-tunnel-linear" else None
    return measured("light-tunnel", light_tunnel, [[folder, mixing, seed] for seed in seeds])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="+", choices=[*WORLDS, "cells", *REAL])
    parser.add_argument("--data", default="../shared/data", help="the folder with light_tunnel/ and crispr_screen/")
    parser.add_argument("--seeds", type=int, default=3)
    arguments, lines = parser.parse_args(), []
    for row in arguments.rows:
        if row in REAL and not Path(arguments.data).is_dir():
            print(f"Skipped {row}: there is no folder {arguments.data}. Name the real data's folder with --data.")
            continue
        results = results_of(row, arguments.data, range(arguments.seeds))
        learners = ", ".join(sorted({result["learner"] for result in results}))
        widest_gap = max(result["ceiling"] - result["ours"] for result in results)
        quality = [middle(results, "ours"), middle(results, "ceiling"), widest_gap, middle(results, "raw")]
        lines.append([row, learners, *quality, *(middle(results, key) for key in ("seconds", "cpu", "fit_gb"))])
    print_table(["Row", "Learner", "Ours", "Supervised", "Widest gap", "Raw", "Seconds", "CPU seconds", "GB"], lines)


if __name__ == "__main__":
    main()
