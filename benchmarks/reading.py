"""How long reading and checking take, and how much memory: python -m benchmarks.reading [screen | wide | long]"""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import latentmap as lm
from latentmap.data.matching import matched_rows
from latentmap.data.reading import pieces
from latentmap.data.splitting import fingerprints
from latentmap.data.table import Table
from latentmap.data.writing import write_pieces, write_table

CELLS, GENES, CONDITIONS = 500_000, 2_000, 1_000
NAMES = [f"x{n}" for n in range(10)]


@contextmanager
def timed(work):
    clock, processor = time.perf_counter(), time.process_time()
    yield
    clock, processor = time.perf_counter() - clock, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{work}: {clock:.1f} s ({processor:.1f} s of CPU); peak memory so far {peak:.2f} GB", flush=True)


def write_screen(folder):
    """Counts that are 12% non-zero. One block of cells is drawn, and repeated with other values."""
    random = np.random.default_rng(0)
    block = sparse.csr_matrix(random.poisson(random.gamma(0.5, 0.3, GENES), (5000, GENES)).astype(np.float32))
    matrix = sparse.vstack([block] * (CELLS // 5000), format="csr")
    matrix.data += random.integers(0, 2, matrix.nnz, dtype=np.uint8)
    obs = pd.DataFrame({"guide": pd.Categorical([f"g{n}" for n in random.integers(0, CONDITIONS, CELLS)])})
    obs["batch"] = random.integers(1, 5, CELLS)
    var = pd.DataFrame(index=[f"gene{n}" for n in range(GENES)])
    anndata.AnnData(matrix, obs.rename(index=str), var).write_h5ad(folder / "screen.h5ad")
    print(f"the matrix takes {(matrix.data.nbytes + matrix.indices.nbytes) / 2**30:.2f} GB")


def screen(folder):
    datasets = {"g0": {}} | {f"g{n}": {"soft": [f"Z{n % 30}"]} for n in range(1, CONDITIONS)}
    content = {"graph": "; ".join(f"Z{n}" for n in range(30)), "datasets": datasets, "measurement": "counts"}
    content |= {"data": {"file": "screen.h5ad", "by": "guide"}, "covariates": ["batch"]}
    study = lm.Study.from_dict(content, folder=folder)
    with timed("load_data, 500,000 sparse cells"):
        data = lm.load_data(study)
    with timed("fingerprints"):
        for rows in data.rows.values():
            fingerprints(rows.features)
    with timed("check"):
        lm.check(study, data)


def write_wide(folder):
    random = np.random.default_rng(0)
    loadings = random.normal(size=(5, GENES))
    for number in range(4):
        values = random.normal(np.eye(5)[number], 1, (2500, 5)) @ loadings + random.normal(size=(2500, GENES))
        write_table(folder / f"{number}.csv", Table.of_array(values.round(4), "", [f"x{n}" for n in range(GENES)]))


def wide(folder):
    datasets = {f"d{n}": {"soft": [f"Z{n}"], "data": f"{n}.csv"} for n in range(4)}
    study = lm.Study.from_dict({"graph": "Z0; Z1; Z2; Z3; Z4", "datasets": datasets}, folder=folder)
    with timed("load_data, 10,000 CSV rows of 2,000 columns"):
        data = lm.load_data(study)
    with timed("check"):
        lm.check(study, data)


def write_long(folder):
    values = np.random.default_rng(0).normal(size=(1_000_000, len(NAMES)))
    write_table(folder / "long.csv", Table.of_array(values, "", NAMES))


def long(folder):
    """The reading and writing that `encode` does, without a model."""
    with timed("a million CSV rows of 10 columns read, and 5 written, in pieces"):
        rows = (matched_rows(piece, NAMES).values for piece in pieces(folder / "long.csv", expected=NAMES))
        write_pieces(folder / "z.csv", (Table.of_array(values[:, :5], "", NAMES[:5]) for values in rows))


STEPS = {"screen": (write_screen, screen), "wide": (write_wide, wide), "long": (write_long, long)}

if __name__ == "__main__":
    if len(sys.argv) == 3:
        globals()[sys.argv[1]](Path(sys.argv[2]))
    else:
        for name in sys.argv[1:] or STEPS:
            with tempfile.TemporaryDirectory() as scratch:
                for step in STEPS[name]:  # each in a process of its own, so that its peak memory is its own
                    subprocess.run([sys.executable, "-m", "benchmarks.reading", step.__name__, scratch], check=True)
