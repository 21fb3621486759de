"""How long reading and checking take, and how much memory: python -m benchmarks.reading [screen | wide | pieces]"""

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
from latentmap.data.splitting import fingerprints

CELLS, GENES, CONDITIONS = 500_000, 2_000, 1_000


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


STEPS = {"screen": (write_screen, screen)}

if __name__ == "__main__":
    if len(sys.argv) == 3:
        globals()[sys.argv[1]](Path(sys.argv[2]))
    else:
        for name in sys.argv[1:] or STEPS:
            with tempfile.TemporaryDirectory() as scratch:
                for step in STEPS[name]:  # each in a process of its own, so that its peak memory is its own
                    subprocess.run([sys.executable, "-m", "benchmarks.reading", step.__name__, scratch], check=True)
