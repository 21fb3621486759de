import io
from hashlib import blake2b

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from latentmap.data.splitting import fingerprints, format_1_fingerprints

NOISE = np.random.default_rng(0).normal(size=(1200, 3))


@pytest.mark.parametrize("values", [NOISE + 1e7, NOISE - 1e12, NOISE * 1e-9 + 1, NOISE * 1e-30, NOISE * 1e60])
def test_distinct_rows_differ_at_any_offset_and_scale(values):
    assert len(set(fingerprints(values))) == len(values)


@pytest.mark.parametrize(("dtype", "digits"), [(float, None), (float, "%.15g"), ("f4", None), ("f4", "%.9g")])
@pytest.mark.parametrize("offset", [0, 5e3, 1e7])
def test_a_row_is_known_after_a_trip_through_text(dtype, digits, offset):
    values = (NOISE + offset).astype(dtype)
    read = pd.read_csv(io.StringIO(pd.DataFrame(values).to_csv(index=False, float_format=digits))).to_numpy()
    assert (fingerprints(read) == fingerprints(values)).mean() >= (1 if digits is None else 0.998)


def test_a_row_is_known_dense_or_sparse_and_in_any_type():
    counts = np.random.default_rng(0).poisson(0.3, (500, 8))
    prints = fingerprints(counts)
    assert len(set(prints)) == len(np.unique(counts, axis=0))
    for other in (
        sparse.csr_array(counts),
        sparse.csr_array(counts.astype("f4")),
        -(-counts * 1.0),
        counts.astype("u1"),
    ):
        assert np.array_equal(fingerprints(other), prints)


def test_format_1_hashes_the_row_in_single_precision():
    assert format_1_fingerprints(NOISE)[:1].tobytes() == blake2b(NOISE[0].astype("<f4"), digest_size=8).digest()
